"""Scores characters on lines that people wrote. docs/performance.md gives the method."""
