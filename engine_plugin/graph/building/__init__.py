"""From a user's expressions to a program. It runs in the game, on the thread that builds the graph."""
