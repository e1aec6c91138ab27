"""The content keys that decide what runs, and the bridges to Snakemake and DVC."""
