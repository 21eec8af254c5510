"""Instances and their jobs. It runs in the game, on any thread. Results reach the game's thread by its queue."""
