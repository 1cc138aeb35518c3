"""Policies that a person can read: trees over raw features, and SQL rules. None of it needs torch."""
