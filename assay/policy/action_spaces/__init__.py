"""One class for each kind of action. A layer with work of its own for each kind keeps one table, by `kind`."""
