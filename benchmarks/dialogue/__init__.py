"""How well characters answer and act, on model-labelled lines."""
