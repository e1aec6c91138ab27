rule generate_demo:
    """Draw the demo's scenes, and write them as the official archives."""
    output:
        touch(jobs.marker("raw/demo")),
    log:
        jobs.log("raw/demo"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="raw/demo",
    shell:
        RUN_JOB


rule download:
    """Fetch one archive, from its official addresses or the mirror, and check it."""
    output:
        touch(jobs.marker("raw/archives/{source}")),
    log:
        jobs.log("raw/archives/{source}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="raw/archives/{source}",
    shell:
        RUN_JOB


rule download_weights:
    """Fetch one pretrained model."""
    output:
        touch(jobs.marker("raw/weights/{model}")),
    log:
        jobs.log("raw/weights/{model}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="raw/weights/{model}",
    shell:
        RUN_JOB


rule download_photographs:
    """Fetch only the images of the sample."""
    input:
        jobs.needs("images/fetch/{dataset}"),
    output:
        touch(jobs.marker("images/fetch/{dataset}")),
    log:
        jobs.log("images/fetch/{dataset}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="images/fetch/{dataset}",
    shell:
        RUN_JOB


rule crawl:
    """Fetch one shard of Conceptual Captions' images from their hosts."""
    input:
        jobs.needs("images/crawl/{shard}"),
    output:
        touch(jobs.marker("images/crawl/{shard}")),
    log:
        jobs.log("images/crawl/{shard}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="images/crawl/{shard}",
    shell:
        RUN_JOB
