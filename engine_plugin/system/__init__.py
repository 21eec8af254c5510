"""Everything that differs between Linux, Windows and macOS."""
