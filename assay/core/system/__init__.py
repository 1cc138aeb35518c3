"""What the operating system offers and allows this process."""
