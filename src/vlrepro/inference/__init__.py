"""A trained run on the user's own photographs, and what it attends to."""
