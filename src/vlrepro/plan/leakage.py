"""The job that compares all that each run has learned from with what it is scored on."""

from collections.abc import Iterator, Mapping
from itertools import product

from vlrepro.config.own import OWN
from vlrepro.plan.job import Job, Output
from vlrepro.plan.preparation import LEAKAGE, Preparation


def add_check(data: Preparation) -> None:
    """It follows the DAG, so an earlier stage, a pre-training or VC R-CNN cannot be forgotten."""
    pairs: dict[tuple[Output, Output], str] = {}
    for job in data.jobs.values():
        learned = list(_learned(job, data.jobs, set())) if job.scored_on else []
        for seen, scored in product(learned, job.scored_on):
            if _collection(data, seen) == _collection(data, scored):
                pairs.setdefault((seen, scored), job.id.split("/")[1])
    order = sorted(pairs)
    # VQA-CP's splits share images by design.
    columns = ["question_id" if one.job == "tables/vqa-cp" else "image_id" for _, one in order]
    data.add(
        LEAKAGE,
        "datasets.leakage:check",
        inputs={"learned": [one for one, _ in order], "scored": [one for _, one in order]},
        settings={"columns": columns},
        context={"experiments": [pairs[pair] for pair in order]},
    )


def _learned(job: Job, jobs: Mapping[str, Job], visited: set[str]) -> Iterator[Output]:
    yield from job.learns_from
    for id_ in job.upstream:
        if id_ not in visited and jobs[id_].stage not in ("raw", "images", "features"):
            visited.add(id_)
            yield from _learned(jobs[id_], jobs, visited)


def _collection(data: Preparation, table: Output) -> str:
    """Whose ids the table has. Between collections, the corpus's own job compares the files."""
    if (name := table.job.rpartition("/")[2]).startswith(OWN):
        return OWN  # all of the user's images have ids of their content
    if (name := name.removesuffix("-test")) == "corpus":
        return data.scale.vilbert.corpus
    return name if name in ("flickr30k", "vcr") else "coco"
