"""The model folder and the stored format."""
