"""The logging policy: a fitted copy of it, and the importance ratios against it."""
