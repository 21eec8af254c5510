"""The characters as the game holds them: one by one, in conversation, and all of an engine's together."""
