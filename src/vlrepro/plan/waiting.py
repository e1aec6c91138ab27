"""Experiments that wait for something which only the user can give, while all others run."""

from collections import defaultdict

from vlrepro.config.experiments import Experiment
from vlrepro.config.features import BottomUp
from vlrepro.config.params import Params, Scale
from vlrepro.plan import vilbert

NOTES = {
    "vqa-cp": (
        "Waiting for VQA-CP v2, whose official address is dead: {runs}. Put its four files, "
        "vqacp_v2_{{train,test}}_{{questions,annotations}}.json, in a folder, and name that as "
        "{scale}.vqa_cp in params.yaml."
    ),
    "crawl": (
        "Waiting for your consent to crawl Conceptual Captions: {runs}. The crawl asks other "
        "people's servers for 3.3 million images. Set {scale}.vilbert.crawl.consent to true in "
        "params.yaml, or choose another {scale}.vilbert.corpus."
    ),
    "flickr30k": (
        "Waiting for Flickr30k, whose images you must request: {runs}. Name a zip archive of them "
        "as sources.flickr30k-images in params.yaml."
    ),
    "bottom-up": (
        "Waiting for the original bottom-up features, whose addresses are dead: {runs}. Name "
        "trainval_36.zip as sources.bottom-up in params.yaml, and for the test server "
        "test2015_36.zip as sources.bottom-up-test. Or use `release: lxmert`, or set "
        "`published_features: false`."
    ),
    "vcr": (
        "Waiting for VCR, whose terms you must accept: {runs}. Name vcr1annots.zip as sources.vcr, "
        "and vcr1images.zip as sources.vcr-images, in params.yaml."
    ),
}


def _lacking(params: Params, scale: Scale, experiment: Experiment) -> str | None:
    if experiment.task == "vqa-cp" and not scale.vqa_cp:
        return "vqa-cp"
    features = scale.features.get(experiment.features or "")
    if isinstance(features, BottomUp) and features.release == "original":
        tests = experiment.task == "vqa-test" or "-vqa-test" in experiment.later_runs
        if not params.sources.keys() >= {"bottom-up", *(["bottom-up-test"] if tests else [])}:
            return "bottom-up"
    return None


def sort_out(params: Params, scale: Scale) -> tuple[dict[str, Experiment], dict[str, str]]:
    """What can run, and a note on each thing that is waited for."""
    ready, waiting = {}, defaultdict[str, list[str]](list)
    for name, experiment in scale.experiments.items():
        left: Experiment | None = experiment
        inherited = (what for what, runs in waiting.items() if experiment.start_from in runs)
        if what := _lacking(params, scale, experiment) or next(inherited, None):
            waiting[what].append(name)
            continue
        if experiment.task == "pretraining":
            left, its = vilbert.without_waiting(params, name, experiment)
            for what, runs in its.items():
                waiting[what] += runs
        if left:
            ready[name] = left
    for runs in waiting.values():
        runs += [name for name, one in scale.ensembles.items() if one.implicit in runs]
    return ready, {
        what: NOTES[what].format(runs=", ".join(runs), scale=params.scale)
        for what, runs in waiting.items()
    }
