"""What a log says about a policy under a budget."""
