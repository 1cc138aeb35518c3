"""Checks of the log itself, one a file. `auditor.py` runs them in order."""
