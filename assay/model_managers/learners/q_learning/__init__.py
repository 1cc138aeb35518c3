"""The DQNs."""
