"""Long and rough use of the plugin, with the smallest models. docs/reliability.md has the results."""
