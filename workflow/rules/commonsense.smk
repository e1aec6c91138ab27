rule make_confounders:
    """Average each class's annotated boxes into VC R-CNN's dictionary, and count its prior."""
    input:
        jobs.needs("commonsense/confounders"),
    output:
        touch(jobs.marker("commonsense/confounders")),
    log:
        jobs.log("commonsense/confounders"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.extract.threads
    resources:
        mem_mb=jobs.resources.extract.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="commonsense/confounders",
    shell:
        RUN_JOB


rule train_vc_rcnn:
    """Train VC R-CNN on the annotated boxes of Karpathy's training images."""
    input:
        jobs.needs("commonsense/model"),
    output:
        touch(jobs.marker("commonsense/model")),
    log:
        jobs.log("commonsense/model"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.allowed("commonsense/model", "threads")
    resources:
        mem_mb=jobs.allowed("commonsense/model", "mem_mb"),
        gpu=jobs.allowed("commonsense/model", "gpu"),
    params:
        job="commonsense/model",
    shell:
        RUN_JOB


rule extract_commonsense:
    """Give each box of one shard of regions its commonsense feature."""
    input:
        jobs.needs("commonsense/features/{features}/{shard}"),
    output:
        touch(jobs.marker("commonsense/features/{features}/{shard}")),
    log:
        jobs.log("commonsense/features/{features}/{shard}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.extract.threads
    resources:
        mem_mb=jobs.resources.extract.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="commonsense/features/{features}/{shard}",
    shell:
        RUN_JOB
