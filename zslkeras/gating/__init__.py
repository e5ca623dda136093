"""Seen, unseen or unknown, and the probabilities."""
