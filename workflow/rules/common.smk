# A limit of each machine, like memory, and not of a whole cluster.
resource_scopes:
    gpu="local",


RUN_JOB = (
    "python -u -m vlrepro.pipeline run {params.job:q}"
    " --threads {threads} --mem-mb {resources.mem_mb} --gpus {resources.gpu}"
    " 2>&1 | tee -a {log:q}"
)
