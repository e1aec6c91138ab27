"""Region and grid features: their extractors and their store."""
