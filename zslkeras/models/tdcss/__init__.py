"""TDCSS: task-correlated disentanglement and controllable sample synthesis."""
