"""The characters as the game holds them. All of it runs on the game's thread."""
