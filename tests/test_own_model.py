"""A user's model and dataset in params.yaml: what is planned, and what is refused."""

import pytest
from manual import examples
from workspaces import TRAINING

from vlrepro import InputError
from vlrepro.config.load import load_params
from vlrepro.config.own import OwnModel
from vlrepro.pipeline import code
from vlrepro.plan.dag import Plan
from vlrepro.training.trial import check

SHALLOW, DIRECT = examples("extending.md", "python")


def tried(tmp_path, source, task="vqa", side=0, **settings):
    (file := tmp_path / "mine.py").write_text(source)
    check(tmp_path, OwnModel(file=str(file), **{"width": 8} | settings), task, 6, 10, side)


@pytest.mark.parametrize("side", [0, 3])
def test_the_manuals_models_pass_their_trial(tmp_path, side):
    for source, task in ((SHALLOW, "vqa"), (DIRECT, "captioning")):
        tried(tmp_path, source, task, side)
        assert '"parameters"' in (tmp_path / "tried.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("MODEL = Shallow", "", "has no MODEL"),
        ("sizes.answers", "4", r"gives \(3, 4\), and must give \(3, 7\)"),
        ("images.mask", "images.mask | True", "padded regions"),
        ("head(t, t_mask", "head(t, t_mask | True", "padded words"),
        ("(images.features)", "(images.features - images.features.mean(0))", "other examples"),
        ("(images.features)", "(images.features / 0)", "not finite"),
        ("images.features", "images.pixels", r"mine\.py, line 15: AttributeError"),
        ("sizes, width)", "sizes, widht)", "unexpected keyword argument 'width'"),
    ],
)
def test_a_model_that_breaks_the_contract_is_told_how(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        tried(tmp_path, SHALLOW.replace(old, new, 1))


def planned(workspace, settings):
    workspace.set(settings)
    return Plan(load_params(workspace.root / "params.yaml"))


def test_its_code_is_in_its_own_key_alone_and_its_comments_are_not(fresh):
    entry = {"features": "grid", "model": {"name": "own", "file": "m.py"}, "training": TRAINING}
    jobs = planned(fresh, {"demo.experiments.mine": entry}).jobs

    def keys(source):
        (fresh.root / "m.py").write_text(source)
        code._read.cache_clear()
        return {(id_, code.digest_of(job, fresh.root)) for id_, job in jobs.items()}

    assert keys(SHALLOW) == keys(f"# A comment.\n{SHALLOW}")
    changed = keys(SHALLOW) - keys(SHALLOW.replace("0.1", "0.2"))
    assert {id_ for id_, _ in changed} == {"text/trial-of-mine", "runs/mine/0"}


PETS = {"images": "photos", "questions": "questions.csv"}


def test_a_dataset_alone_needs_nothing_of_coco_and_its_variants_follow_it(fresh):
    variants = {"wide": {"base": "pets-mcan", "model": {"width": 16}}}
    settings = {"scale": "paper", "datasets": {"pets": PETS}, "variants": variants}
    plan = planned(fresh, settings | {"only": ["pets-*", "wide"]})
    assert [run.experiment for run in plan.runs] == ["pets-mcan", "pets-blind", "wide"]
    assert {id_ for id_ in plan.jobs if id_.startswith("raw")} == {
        "raw/archives/glove",
        "raw/weights/facebook--detr-resnet-50",
    }
    assert {(run.split, run.text.answers_from) for run in plan.runs} == {("test", "train")}


def test_only_keeps_what_an_ensemble_is_made_from(fresh):
    runs = planned(fresh, {"scale": "sample", "only": ["ca-gen"]}).runs
    assert [run.experiment for run in runs] == ["ca-gen-implicit", "ca-gen-spatial", "ca-gen"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"only": ["mcna"]}, r"line \d+: only: mcna matches none of"),
        ({"datasets": {"pets": {"images": "photos"}}}, "datasets.pets: name one file"),
        ({"datasets": {"pets": PETS | {"experiments": ["x"]}}}, "datasets.pets: x: its base"),
        ({"datasets": {"pets": PETS | {"experiments": ["ted-acg"]}}}, "is for captioning"),
        ({"datasets": {"pets": PETS | {"experiments": ["vilbert"]}}}, "vilbert.corpus"),
        ({"sample.experiments.mcan.dataset": "pets"}, "add pets"),
    ],
)
def test_settings_that_cannot_work_are_refused(fresh, settings, cause):
    with pytest.raises(InputError, match=cause):
        planned(fresh, {"scale": "sample"} | settings)
