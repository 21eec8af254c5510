"""Speech synthesis on Piper."""
