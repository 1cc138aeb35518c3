"""Nuisance models: what estimators learn of a log before they value a policy."""
