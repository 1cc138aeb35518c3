"""A run's folder: who may write to it, resume, reset and what stays private."""
