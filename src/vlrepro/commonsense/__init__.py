"""VC R-CNN as three jobs: its confounders, its training, and its features for any boxes."""
