"""What a fit leaves for people to read: report.html and TensorBoard's summary."""
