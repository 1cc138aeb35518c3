"""What a policy is compared with: the logger, the best constant action, a named action or a rule."""
