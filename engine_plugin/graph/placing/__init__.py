"""The sites that programs run at: the game's thread, background threads and workers."""
