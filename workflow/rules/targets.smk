# One paper's runs and scores, with its baselines: `snakemake --cores all vl-cmfnet`.
for paper, models in {
    "vl-cmfnet": ["vl-cmfnet", "mcan", "blind"],
    "ca-gen": ["ca-gen", "blind"],
    "acg": ["acg", "blind-captioner"],
    "vilbert": ["vilbert", "blind"],
    "mcan": ["mcan", "blind"],
    "blind": ["blind", "blind-captioner"],
}.items():

    rule:
        name:
            paper
        input:
            jobs.scores_of(*models),


# Everything up to one stage: `snakemake --cores all features`. DVC's stages run these.
for stage in jobs.stages:

    rule:
        name:
            stage
        input:
            jobs.stage(stage),
