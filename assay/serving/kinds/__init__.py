"""The torch module that serves each kind of action."""
