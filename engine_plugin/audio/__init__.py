"""Sound in: the microphone, files, and finding the phrases in them."""
