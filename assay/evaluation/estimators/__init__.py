"""Estimators of a policy's value, one a file. Their formulas use the symbols of `base.py`."""
