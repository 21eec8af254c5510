"""The graphics card."""
