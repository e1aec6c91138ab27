"""MLflow tracking, and the tables and figures built from it."""
