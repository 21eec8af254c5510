"""An instance that moves between several places. Each has a thread of its own in the game's process."""
