"""Drawn scenes, written as the official archives so that the real readers read them."""
