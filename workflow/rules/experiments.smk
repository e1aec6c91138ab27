rule train:
    """Train one experiment with one seed, resuming if it was interrupted."""
    input:
        jobs.needs("runs/{experiment}/{seed}"),
    output:
        touch(jobs.marker("runs/{experiment}/{seed}")),
    log:
        jobs.log("runs/{experiment}/{seed}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.allowed("runs/{experiment}/{seed}", "threads")
    resources:
        mem_mb=jobs.allowed("runs/{experiment}/{seed}", "mem_mb"),
        gpu=jobs.allowed("runs/{experiment}/{seed}", "gpu"),
    params:
        job="runs/{experiment}/{seed}",
    shell:
        RUN_JOB


rule ensemble:
    """Average the probabilities of CA-GEN's two models."""
    input:
        jobs.needs("ensembles/{experiment}/{seed}"),
    output:
        touch(jobs.marker("ensembles/{experiment}/{seed}")),
    log:
        jobs.log("ensembles/{experiment}/{seed}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.train.threads
    resources:
        mem_mb=jobs.resources.train.mem_mb,
        gpu=jobs.gpus_each,
    params:
        job="ensembles/{experiment}/{seed}",
    shell:
        RUN_JOB


rule predict:
    """Run one trained model over its test split, or write its file for a test server."""
    input:
        jobs.needs("predictions/{experiment}/{seed}"),
    output:
        touch(jobs.marker("predictions/{experiment}/{seed}")),
    log:
        jobs.log("predictions/{experiment}/{seed}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.allowed("predictions/{experiment}/{seed}", "threads")
    resources:
        mem_mb=jobs.allowed("predictions/{experiment}/{seed}", "mem_mb"),
        gpu=jobs.allowed("predictions/{experiment}/{seed}", "gpu"),
    params:
        job="predictions/{experiment}/{seed}",
    shell:
        RUN_JOB


rule check_scorer:
    """Make sure that the caption scorer, and any Java that it needs, works."""
    output:
        touch(jobs.marker("raw/scorer")),
    log:
        jobs.log("raw/scorer"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="raw/scorer",
    shell:
        RUN_JOB


rule score:
    """Score one run's predictions with the official metric."""
    input:
        jobs.needs("scores/{experiment}/{seed}"),
    output:
        touch(jobs.marker("scores/{experiment}/{seed}")),
    log:
        jobs.log("scores/{experiment}/{seed}"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        mem_mb=jobs.resources.prepare.mem_mb,
        gpu=0,
    params:
        job="scores/{experiment}/{seed}",
    shell:
        RUN_JOB


rule write_report:
    """Log every run to MLflow, and make the tables and figures."""
    input:
        jobs.needs("report"),
    output:
        touch(jobs.marker("report")),
    log:
        jobs.log("report"),
    conda:
        "../envs/vlrepro.yaml"
    threads: jobs.resources.prepare.threads
    resources:
        # It runs trained models, to draw their attention.
        mem_mb=jobs.resources.train.mem_mb,
        gpu=0,
    params:
        job="report",
    shell:
        RUN_JOB
