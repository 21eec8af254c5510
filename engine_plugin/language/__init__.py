"""What a line means, from its words and their embeddings. Pure: no model, process or clock is touched here."""
