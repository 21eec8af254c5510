"""Model cards, and getting their weights onto the disk."""
