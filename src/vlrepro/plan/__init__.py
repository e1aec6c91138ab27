"""The DAG, written once. Snakemake's rules and dvc.yaml both take it from here."""
