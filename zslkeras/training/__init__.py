"""Settings, and the protocol that chooses on held-out classes and then refits."""
