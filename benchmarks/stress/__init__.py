"""Long and rough use of the plugin, with the smallest models. docs/performance.md has the results."""
