rule extract:
    """Extract one shard of one set of features, or import published ones."""
    input:
        jobs.needs("features/{features}/{shard}"),
    output:
        touch(jobs.marker("features/{features}/{shard}")),
    log:
        jobs.log("features/{features}/{shard}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.allowed("features/{features}/{shard}", "threads")
    resources:
        mem_mb=jobs.allowed("features/{features}/{shard}", "mem_mb"),
        gpu=jobs.allowed("features/{features}/{shard}", "gpu"),
    params:
        job="features/{features}/{shard}",
    shell:
        RUN_JOB
