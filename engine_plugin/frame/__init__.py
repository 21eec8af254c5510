"""The frame budget: when inference may run, and the record of what happened."""
