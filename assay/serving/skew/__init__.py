"""Input skew: where a table to decide on means something else than the log that the policy was trained on."""
