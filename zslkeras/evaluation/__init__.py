"""Metrics and calibration, on NumPy arrays."""
