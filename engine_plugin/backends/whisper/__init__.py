"""Speech recognition on faster-whisper."""
