"""The frame budget: when inference may run."""
