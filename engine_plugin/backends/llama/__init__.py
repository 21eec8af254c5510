"""Language models on llama.cpp, through the low-level API of llama-cpp-python."""
