# A limit of each machine, like memory, and not of a whole cluster.
resource_scopes:
    gpu="local",


# Only these use the network or the tracker, so that compute nodes need neither.
localrules:
    download,
    download_weights,
    download_parser,
    download_photographs,
    crawl,
    write_report,


RUN_JOB = (
    "python -u -m vlrepro.pipeline run {params.job:q}"
    " --threads {threads} --mem-mb {resources.mem_mb} --gpus {resources.gpu}"
    " 2>&1 | tee -a {log:q}"
)
