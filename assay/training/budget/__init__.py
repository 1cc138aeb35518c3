"""Making a trained policy keep its budget."""
