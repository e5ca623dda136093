"""What every other package leans on: errors, files, progress, and loading TensorFlow."""
