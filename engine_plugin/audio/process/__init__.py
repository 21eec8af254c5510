"""The sound process, which owns the microphone and the speakers."""
