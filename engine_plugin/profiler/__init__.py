"""Records frames, inference and turns on one clock, and reports on them."""
