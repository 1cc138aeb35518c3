"""What runs a policy file: one for each format. Each imports only its own library."""
