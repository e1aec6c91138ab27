"""A file per task: its batches, its loss and its predictions."""
