"""Sound in and out. Each folder says which process runs it, and `ring` is the memory that they share."""
