rule download_parser:
    """Fetch Stanza's pretrained models."""
    output:
        touch(jobs.marker("raw/parser")),
    log:
        jobs.log("raw/parser"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="raw/parser",
    shell:
        RUN_JOB


rule train_parser:
    """Train a Stanza parser on a treebank, and score it."""
    input:
        jobs.needs("parses/parser"),
    output:
        touch(jobs.marker("parses/parser")),
    log:
        jobs.log("parses/parser"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.train.threads
    resources:
        mem_mb=jobs.resources.train.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="parses/parser",
    shell:
        RUN_JOB


rule parse:
    """Parse one shard of the distinct questions."""
    input:
        jobs.needs("parses/shards/{shard}"),
    output:
        touch(jobs.marker("parses/shards/{shard}")),
    log:
        jobs.log("parses/shards/{shard}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.extract.threads
    resources:
        mem_mb=jobs.resources.extract.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="parses/shards/{shard}",
    shell:
        RUN_JOB
