"""One exchange with a character. All of it runs on the game's thread. Begin at `flow`.

hearing -> recall -> deciding -> acting -> writing (prompt, check) -> delivery
"""
