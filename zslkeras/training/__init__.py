"""The protocol: choose on held-out classes, then refit."""
