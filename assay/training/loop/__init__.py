"""What happens around the updates: steps, the end of each epoch, its metrics, and signals."""
