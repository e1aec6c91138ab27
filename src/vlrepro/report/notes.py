"""The wording that every paper's tables share."""

from vlrepro.config.features import (
    X152,
    BackboneGrid,
    BottomUp,
    DetectedRegions,
    Features,
    SeededGrid,
    SeededRegions,
)
from vlrepro.config.runs import Run
from vlrepro.config.vilbert import COCO, CONCEPTUAL, Imported
from vlrepro.report import published
from vlrepro.report.results import Result, traced

NOT_RUN = "not run"
HOW_TO_RUN = "In params.yaml, “ablations” and “only” choose which rows run."


def against_paper(result: Result, metric: str) -> list[str]:
    """The published figure; then the gap to it if the two can be compared, or else why not."""
    value, mean = published.published_value(result, metric), result.mean(metric)
    publication = published.publication_of(result)
    if publication and (differing := published.differences(result, publication)):
        return [figure(value), f"differs in {', '.join(differing)}"]
    gap = None if value is None or mean is None else mean - value
    return [figure(value), traced(figure(gap, "+"), result)]


def provenance(result: Result) -> list[str]:
    """What a reader must know wherever this result appears."""
    run, tags, notes = result.run, result.seeds[0].tags, []
    if run.resplit:
        notes.append("This is a changed-priors re-split of these questions, not VQA-CP v2 itself.")
    if run.paper in published.RECONSTRUCTED:
        notes.append(published.RECONSTRUCTED[run.paper])
    if seen := _seen_by_detector(run):
        notes.append(seen)
    if run.earlier:
        stages = [(stage.train_on, stage.training) for stage in run.earlier]
        stages.append((run.train_on, run.training))
        steps = (f"{one.epochs} epoch(s) on {' + '.join(splits)}" for splits, one in stages)
        notes.append(f"{run.experiment} is {', then '.join(steps)}.")
    if run.commonsense:
        backbone = run.commonsense.backbone.model or "a random backbone"
        frozen = ", frozen" if run.commonsense.model.frozen else ""
        notes.append(
            f"VC R-CNN is trained here, on training images alone, over {backbone}{frozen}."
        )
    if run.corpus and "corpus.used" in tags:
        corpus = {COCO: "COCO's training captions", CONCEPTUAL: "Conceptual Captions"}
        name = "generated scenes" if run.scale == "demo" and run.corpus == CONCEPTUAL else None
        used, listed, scored = (int(tags[f"corpus.{k}"]) for k in ("used", "listed", "scored"))
        notes.append(
            f"Pre-trained on {name or corpus.get(run.corpus, run.corpus)}: {used:,} of {listed:,} "
            f"images, with {scored:,} left out because a task is scored on them."
        )
    if isinstance(run.start, Imported):
        notes.append(f"Pre-trained elsewhere: {run.start.folder} may have seen the scored images.")
    if "parser.name" in tags:
        notes.append(f"Parser: {tags['parser.name']}.")
    if "parser.las" in tags:
        notes.append(
            f"On {int(tags['parser.held_out_sentences']):,} held-out sentences, given their words, "
            f"it has LAS {tags['parser.las']} and UAS {tags['parser.uas']}."
        )
    return notes


def _seen_by_detector(run: Run) -> str | None:
    """The leakage check cannot reach what others trained their extractor on."""
    if (
        run.task in ("vqa-test", "vcr")
        or run.dataset == "flickr30k"
        or run.is_blind
        or run.on_own_data
    ):
        return None
    match run.features:
        case DetectedRegions():
            return (
                f"If trained on COCO 2017, as DETR is, {run.features.model} has seen the "
                "annotated boxes of most of COCO's scored images."
            )
        case BottomUp():
            return (
                "The bottom-up detector was trained on Visual Genome, which has COCO images of "
                "train and val, though none of Karpathy's val and test."
            )
        case X152():
            return "X-152 was trained on Visual Genome, which has COCO images of train and val."
    return None


def caveat(result: Result) -> str:
    if not (publication := published.publication_of(result)):
        return " ".join(["The paper has no run to compare these with.", *provenance(result)])
    differing = published.differences(result, publication)
    notes = [f"These runs differ from the paper's in {', '.join(differing)}."] if differing else []
    return " ".join([*notes, *provenance(result)])


def describe(features: Features | None) -> str:
    match features:
        case DetectedRegions():
            return f"{features.regions} regions, {features.model}"
        case BackboneGrid():
            return f"{features.cells}×{features.cells} grid, {features.model}"
        case SeededRegions():
            return "bright patches, random filters"
        case SeededGrid():
            return f"{features.cells}×{features.cells} grid, random filters"
        case BottomUp():
            return f"bottom-up regions ({features.release})"
        case X152():
            return "8×8 grid, X-152"
    return "none"


def figure(value: float | None, sign: str = "", digits: int = 2) -> str:
    return "" if value is None else f"{value:{sign}.{digits}f}"
