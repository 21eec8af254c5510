"""What run.py does, and other tools for working on the plugin."""
