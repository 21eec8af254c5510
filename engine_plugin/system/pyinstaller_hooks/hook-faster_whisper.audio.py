"""PyAV is imported only to decode files, which we do ourselves. Its wheels hold FFmpeg with the GPL's x264 and x265."""

excludedimports = ["av"]
