"""What a live version earns, and whether it does harm. Nothing here trains, or changes anything."""
