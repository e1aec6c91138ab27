"""What a job may use. None of it is part of a job's key."""

from vlrepro.config.base import Count, Section


class Allowance(Section):
    threads: Count
    mem_mb: Count


class Resources(Section):
    prepare: Allowance  # downloads, tables, vocabularies, scores and the report
    extract: Allowance
    train: Allowance


class Machine(Allowance):
    """What one running job was given."""

    gpu: bool = False
