"""Ray itself: the session, its processes and its storage."""
