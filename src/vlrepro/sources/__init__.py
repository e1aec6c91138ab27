"""Where raw files come from, and how they get here."""
