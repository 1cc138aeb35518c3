"""Each kind of action in a table: its SQL, its checks, its figures, and its arrays. `union.py` chooses among them."""
