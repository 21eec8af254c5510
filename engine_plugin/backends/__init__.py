"""Model runtimes. Imported only in workers; each has a `backend` module with a `load` function."""
