"""The methods of `ContextualBandit`."""
