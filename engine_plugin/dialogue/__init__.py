"""Characters: their prompts, their turns, and what of a reply counts as speech."""
