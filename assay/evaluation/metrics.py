"""The figures that a `Selector` gives, on which epochs and trials can compete."""

METRICS = {
    "cautious_value": ("max", "The value on the eval split, less what the log can't vouch for."),
    "value": ("max", "The estimated value on the eval split."),
    "standard_error": ("min", "How uncertain that value is. It grows as the policy leaves the log."),
}
"""By name: which way is better, and the meaning."""
