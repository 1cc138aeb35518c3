"""Off-policy evaluation (OPE) of one reward: fits what the estimators read, runs them, and gives them error terms."""
