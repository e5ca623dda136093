"""Making a model, updating it, and sorting photos with it."""
