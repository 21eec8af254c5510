"""Speech synthesis with Piper's voices."""
