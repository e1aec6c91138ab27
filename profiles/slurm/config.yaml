# snakemake --profile profiles/slurm
#
# Threads, memory and GPUs come from `resources` in params.yaml. Downloads, the crawl and the report
# run where Snakemake does. Add your slurm_account and slurm_partition to default-resources.
executor: slurm
jobs: 100
# A job that meets its time limit saves its state, and each retry goes on from there.
retries: 3
keep-going: true
latency-wait: 60
default-resources:
  runtime: 4h
set-resources:
  extract: {runtime: 24h}
  train: {runtime: 48h}
  train_vc_rcnn: {runtime: 48h}
# Without these, no job could ask for more than the login node has.
resources: {gpu: 1000, mem_mb: 100000000}
