"""What each paper says that its ablations show, each as one experiment that beats another."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from vlrepro.report import acg_tables, ca_gen_tables, published, vilbert_tables, vl_cmfnet_tables
from vlrepro.report.results import Result


class Claim(NamedTuple):
    statement: str
    better: Result | None
    worse: Result | None
    published: float | None = None  # the gain, if it is verified and of the same split


def by_paper(results: Sequence[Result]) -> dict[str, list[Claim]]:
    papers = {"vl-cmfnet": _vl_cmfnet, "ca-gen": _ca_gen, "acg": _acg, "vilbert": _vilbert}
    present = {result.run.paper for result in results}
    return {paper: list(its(results)) for paper, its in papers.items() if paper in present}


def _vl_cmfnet(results: Sequence[Result]) -> Iterator[Claim]:
    if not (base := vl_cmfnet_tables.headline_result(results, "vl-cmfnet")):
        return
    yield Claim("VL-CMFNet beats MCAN", base, vl_cmfnet_tables.headline_result(results, "mcan"))
    statements = {
        "dsa": "Dynamic self-attention helps",
        "gates": "The gates help",
        "aggregation": "Aggregation helps",
    }
    for name, statement in statements.items():
        without, with_ = vl_cmfnet_tables.ablated(results, base, name)
        yield Claim(statement, with_, without, published.GAINS[name]["accuracy"])
    sweep, best = vl_cmfnet_tables.depth_sweep(results, base), published.BEST_DEPTH
    for layers in (one for one in published.DEPTHS if one != best):
        yield Claim(f"{best} layers beat {layers}", sweep[best], sweep[layers])


def _ca_gen(results: Sequence[Result]) -> Iterator[Claim]:
    def cell(layers: int, encoder: str, column: int) -> tuple[Result | None, float]:
        found = ca_gen_tables.row(results, layers=layers, question_encoder=encoder)
        return found[column], published.CA_GEN["vqa", layers, encoder][column]

    implicit, spatial, both = range(3)
    for statement, (better, high), (worse, low) in (
        ("1 graph layer beats none", cell(1, "gcn", both), cell(0, "gcn", both)),
        ("2 graph layers beat 1", cell(2, "gcn", both), cell(1, "gcn", both)),
        ("The GCN beats a GRU", cell(2, "gcn", both), cell(2, "gru", both)),
        ("Both graphs beat the implicit one", cell(2, "gcn", both), cell(2, "gcn", implicit)),
        ("Both graphs beat the spatial one", cell(2, "gcn", both), cell(2, "gcn", spatial)),
    ):
        yield Claim(statement, better, worse, high - low)


def _acg(results: Sequence[Result]) -> Iterator[Claim]:
    if not (base := acg_tables.first_result(results)):
        return
    found = {k: acg_tables.variant(results, base, v, True) for k, v in acg_tables.VARIANTS.items()}
    for worse, better in (("TED", "TED-ACG"), *pairwise(found)):
        yield Claim(f"{better} beats {worse}, after SCST", found[better], found[worse])


def _vilbert(results: Sequence[Result]) -> Iterator[Claim]:
    ours, names = vilbert_tables.fine_tuned(results), vilbert_tables.PREFIXES
    full, untaught, single, deep, shallow = (
        vilbert_tables.variant(ours, True, streams=2),
        vilbert_tables.variant(ours, False, streams=2),
        vilbert_tables.variant(ours, True, streams=1),
        vilbert_tables.variant(ours, True, streams=2, depth=published.VILBERT_DEPTH),
        vilbert_tables.variant(ours, True, streams=2, depth=2),
    )
    for statement, better, worse, tasks in (
        ("Pre-training helps", full, untaught, ("vqa", "vcr", "grounding", "retrieval")),
        ("Two streams beat one", full, single, ("vqa", "vcr", "grounding")),
        ("6 layers beat 2", deep, shallow, ("vqa", "retrieval", "zero-shot-retrieval")),
    ):
        for task in tasks:
            yield Claim(f"{statement}: {names[task]}", better.get(task), worse.get(task))
