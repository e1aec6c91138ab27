# From raw files to the report. The settings are in params.yaml.
#
# A job such as runs/mcan/0 fills results/<scale>/runs/mcan/0/ and logs to
# logs/<scale>/runs/mcan/0.log. The report is reports/<scale>/. What each job
# reads is in src/vlrepro/plan/; docs/pipeline.md says when one reruns.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from vlrepro.pipeline.snakemake import Jobs

jobs = Jobs(workflow)


include: "workflow/rules/common.smk"
include: "workflow/rules/sources.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/parsing.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/commonsense.smk"
include: "workflow/rules/experiments.smk"
include: "workflow/rules/targets.smk"


rule all:
    default_target: True
    input:
        jobs.stage("report"),


onstart:
    jobs.start()


onsuccess:
    jobs.finish()


onerror:
    jobs.finish()
