"""What a character is: its persona, facts, actions and history, and their files. No model runs here."""
