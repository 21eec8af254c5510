"""Child processes: `parent` runs in the game, `child` in the child, and `pipe` joins them."""
