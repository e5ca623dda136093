"""Why one image got its name."""
