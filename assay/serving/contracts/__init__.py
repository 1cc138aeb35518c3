"""How a policy file is called, and what must come out: a class for each kind of action. All on NumPy arrays."""
