rule tabulate:
    """Read one dataset's archives into Parquet tables."""
    input:
        jobs.needs("tables/{dataset}"),
    output:
        touch(jobs.marker("tables/{dataset}")),
    log:
        jobs.log("tables/{dataset}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="tables/{dataset}",
    shell:
        RUN_JOB


rule check_images:
    """Make sure that every image in use is there and can be decoded."""
    input:
        jobs.needs("images/check/{dataset}"),
    output:
        touch(jobs.marker("images/check/{dataset}")),
    log:
        jobs.log("images/check/{dataset}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="images/check/{dataset}",
    shell:
        RUN_JOB


rule prepare_text:
    """Make a task's words and answers, select the pre-training captions, or check a BERT."""
    input:
        jobs.needs("text/{task}"),
    output:
        touch(jobs.marker("text/{task}")),
    log:
        jobs.log("text/{task}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="text/{task}",
    shell:
        RUN_JOB


rule pack_corpus:
    """Check the images of a pre-training corpus that is a folder, and archive them."""
    input:
        jobs.needs("images/pack"),
    output:
        touch(jobs.marker("images/pack")),
    log:
        jobs.log("images/pack"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="images/pack",
    shell:
        RUN_JOB
