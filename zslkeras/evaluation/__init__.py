"""Metrics and the figures of a report, on NumPy arrays."""
