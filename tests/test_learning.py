"""That the models learn from real photographs. It takes minutes: run it with `pytest -m slow`."""

import json
import zipfile

import pandas as pd
import pytest
import torch
from ruamel.yaml import YAML
from workspaces import Workspace

import vlrepro
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.vqa import read_split
from vlrepro.features.bank import FeatureBank
from vlrepro.files import sha256
from vlrepro.metrics.vqa import accuracy, references, score
from vlrepro.tasks.vqa import Questions, predict
from vlrepro.text.trees import with_parses

pytestmark = pytest.mark.slow

QUESTIONS = 256


def archive(mirror, part, split):
    return mirror / f"vqa/v2_{part.title()}_{split.title()}_mscoco.zip"


def image_dependent(pool):
    """Questions that are asked in the same words of other images, and there get other answers."""
    pool = pool.assign(words=pool.question.str.lower())
    distinct = pool.drop_duplicates(["words", "multiple_choice_answer"])
    distinct = distinct[distinct.duplicated("words", keep=False)].sort_values(
        "words", kind="stable"
    )
    chosen = distinct.head(QUESTIONS + 1)
    chosen = chosen[chosen.duplicated("words", keep=False)].head(QUESTIONS)
    assert len(chosen) == QUESTIONS
    assert chosen.groupby("words").multiple_choice_answer.nunique().min() >= 2
    return chosen


def repack(mirror, part, split, question_ids, path):
    """An official archive that holds these questions, from either of the mirror's splits."""
    records, members = [], {}
    for origin in ("train", "val"):
        with zipfile.ZipFile(archive(mirror, part, origin)) as packed:
            (members[origin],) = packed.namelist()
            records += json.loads(packed.read(members[origin]))[part]
    kept = [record for record in records if record["question_id"] in question_ids]
    write_archive(path, [(members[split], json.dumps({part: kept}).encode())])
    return {"urls": [str(path)], "sha256": sha256(path)}


def best(groups, answers):
    """The highest score open to a model that must give each group of questions one answer."""
    totals = [max(sum(accuracy(a, given) for given in group) for a in answers) for group in groups]
    return 100 * sum(totals) / QUESTIONS


def test_real_features_are_used(shared, tmp_path):
    """From the real archives through the real extractors to the report, on a slice."""
    mirror = shared / "mirror"
    pool = pd.concat(
        read_split(archive(mirror, "questions", s), archive(mirror, "annotations", s), s)
        for s in ("train", "val")
    )
    chosen = image_dependent(pool)
    held_out = pool[~pool.image_id.isin(chosen.image_id)].head(32)
    sources = {
        f"vqa-{split}-{part}": repack(
            mirror, part, split, set(table.question_id), tmp_path / f"{split}-{part}.zip"
        )
        for split, table in (("train", chosen), ("val", held_out))
        for part in ("questions", "annotations")
    }
    workspace = Workspace(vlrepro.init(tmp_path / "real", "sample", mirror))
    shipped = YAML(typ="safe").load(workspace.root / "params.yaml")["sample"]["experiments"]
    experiments = {name: shipped[name] for name in ("vl-cmfnet", "mcan", "ca-gen-spatial")}
    for experiment in experiments.values():
        experiment["model"]["dropout"] = 0.0
        experiment["training"] = {"epochs": 100, "batch_size": 32, "rate": 1e-3}
    experiments["ca-gen-spatial"]["model"]["classifier_dropout"] = 0.0
    workspace.set({"sources": sources, "sample.experiments": experiments})
    workspace.set({"sample.text.min_answer_count": 1, "sample.ensembles": {}, "variants": {}})
    workspace.set({"sample.parser.steps": 200})
    workspace.run("snakemake", "--cores", "all")
    assert set(workspace.accuracy("sample")) == set(experiments)

    results = workspace.root / "results/sample"
    parses = sorted(results.glob("parses/shards/*"))
    for name, experiment in experiments.items():
        model, card = vlrepro.load_checkpoint(results / "runs" / name / "0")
        shards = sorted(results.glob(f"features/{experiment['features']}/*/shard.h5"))
        bank = FeatureBank(vlrepro.FeatureStore(shards), torch.device("cpu"))
        swapped = chosen.assign(image_id=chosen.image_id.sample(frac=1, random_state=0).to_numpy())
        fitted, shuffled = (
            score(predict(model, Questions(table, card, bank), 64), references(chosen))["overall"]
            for table in (with_parses(t, parses if card.parser else []) for t in (chosen, swapped))
        )
        ceiling = best(([given] for given in chosen.answers), card.answers)
        blind_ceiling = best((g for _, g in chosen.groupby("words").answers), card.answers)
        print(f"{name}: {fitted=} {shuffled=} {ceiling=:.2f} {blind_ceiling=:.2f}")
        assert blind_ceiling < 0.9 * ceiling <= fitted
        assert shuffled < min(blind_ceiling, 0.6 * ceiling)
