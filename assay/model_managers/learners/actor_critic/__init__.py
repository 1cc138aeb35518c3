"""The actor-critics for continuous actions."""
