"""Off-policy evaluation of rankings."""
