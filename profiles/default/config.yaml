cores: all
# The jobs' own content keys decide what runs, and their own locks keep two from colliding.
# Snakemake's records and lock would only go stale, after a kill or a `dvc checkout`.
rerun-triggers: [mtime]
ignore-incomplete: true
nolock: true
