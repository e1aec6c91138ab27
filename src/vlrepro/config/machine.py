"""What a job may use. None of it is part of a job's key."""

from fnmatch import fnmatchcase

from vlrepro.config.base import Count, Section


class Allowance(Section):
    threads: Count
    mem_mb: Count


class Spread(Section):
    """How the work on one batch is shared out and run. The batch itself stays the same."""

    processes: Count = 1  # each with a GPU, and with the threads and memory of `train`
    at_once: Count | None = None  # the most examples in one pass of one process
    compile: bool = False
    graphs: bool = False  # on a GPU


class Resources(Section):
    prepare: Allowance  # downloads, tables, vocabularies and scores
    extract: Allowance
    train: Allowance
    runs: dict[str, Spread] = {}  # by patterns of experiments' names; the first match counts

    def spread(self, job: str) -> Spread:
        stage, _, rest = job.partition("/")
        name = "vc-rcnn" if job == "commonsense/model" else rest.partition("/")[0]
        trains = name == "vc-rcnn" or (stage == "runs" and job.rpartition("/")[2].isdigit())
        matches = (one for key, one in self.runs.items() if trains and fnmatchcase(name, key))
        return next(matches, Spread())


class Machine(Allowance, Spread):
    """What each process of one running job was given."""

    gpu: bool = False
