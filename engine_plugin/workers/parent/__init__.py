"""The game's end of every child process. Each child has threads of its own here."""
