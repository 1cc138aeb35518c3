"""Each kind of exported module, in one file: its torch module and its side of the serving contract."""
