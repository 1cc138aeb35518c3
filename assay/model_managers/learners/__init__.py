"""The torch side of each manager, in a file of the same name: its networks, its losses and what it serves."""
