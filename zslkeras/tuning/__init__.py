"""Searching settings on validation classes, with keras-tuner."""
