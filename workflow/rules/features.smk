rule extract:
    """Extract one shard of one set of features."""
    input:
        jobs.needs("features/{features}/{shard}"),
    output:
        touch(jobs.marker("features/{features}/{shard}")),
    log:
        jobs.log("features/{features}/{shard}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.extract.threads
    resources:
        mem_mb=jobs.resources.extract.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="features/{features}/{shard}",
    shell:
        RUN_JOB
