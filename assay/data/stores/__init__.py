"""Tables that are first copied to this machine: Delta tables, and files in an object store."""
