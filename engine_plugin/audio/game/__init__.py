"""The game's end of sound. It runs on the game's thread, and sends commands to the sound process."""
