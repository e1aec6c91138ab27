"""The intervals and verdicts, against their textbook values and their promised coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from workspaces import REPOSITORY

from vlrepro.config.load import load_params
from vlrepro.plan.dag import Plan
from vlrepro.report import claims, scorecard, verdicts
from vlrepro.report.intervals import difference
from vlrepro.report.results import Measured, by_experiment

SHIPPED = load_params(REPOSITORY / "params.yaml").model_copy(update={"ablations": True})
PAPER = Plan(SHIPPED.model_copy(update={"scale": "paper"}))
RUNS = {run.experiment: run for run in (*Plan(SHIPPED).runs, *PAPER.runs)}
RANDOM = np.random.default_rng(0)


def test_questions_about_one_image_count_as_one_and_the_pairing_removes_their_difficulty():
    gaps, difficulty = RANDOM.normal(1, 5, 400), RANDOM.normal(0, 100, 4000)
    other = difficulty[None]
    found = difference(np.repeat(np.arange(400), 10), other + np.repeat(gaps, 10), other)
    expected = stats.norm.interval(0.95, gaps.mean(), stats.sem(gaps))
    assert found.gain == pytest.approx(gaps.mean())
    assert found.over_images == pytest.approx(expected, abs=0.05)


def test_equal_models_are_told_apart_about_once_in_twenty():
    random, signs = np.random.default_rng(1), []
    for _ in range(200):
        images = np.repeat(np.arange(80), random.integers(1, 6, 80))
        one, other = random.normal(size=(2, 1, 80))[..., images] + random.normal(size=len(images))
        signs.append(difference(images, one, other).sign)
    assert 0.02 <= np.abs(signs).mean() <= 0.1


def test_the_seeds_interval_is_welchs_and_can_leave_a_clear_gain_unresolved():
    one, other = np.array([[9.0], [1], [5]]), np.array([[3.0], [4]])
    found = difference(np.arange(50), one.repeat(50, 1), other.repeat(50, 1))
    expected = stats.ttest_ind(one[:, 0], other[:, 0], equal_var=False).confidence_interval()
    assert found.over_seeds == pytest.approx(tuple(expected))
    assert (found.over_images, found.sign) == ((1.5, 1.5), 0)


def test_a_few_images_resolve_nothing():
    assert difference(np.arange(5), np.ones((1, 5)), np.zeros((1, 5))) == (1, None, None)
    assert difference(np.arange(5), np.ones((1, 5)), np.zeros((1, 5))).sign == 0


def scored(folder, planned=2, **means):
    measured, noise = [], np.random.default_rng(2)
    for name, seeds in means.items():
        for seed, mean in enumerate(seeds):
            values = noise.normal(0, 3, 300)
            (its := folder / name / str(seed)).mkdir(parents=True)
            table = pd.DataFrame({"image_id": range(300), "value": values - values.mean() + mean})
            table.to_parquet(its / "examples.parquet")
            tags = {"train_examples": "1", "scored_examples": "300"}
            run = RUNS[name.replace("cmf", "vl-cmfnet")]
            measured.append(Measured(run, "id", {"accuracy": mean}, tags, scored=its))
    return by_experiment(measured, planned)


def test_each_claim_gets_its_verdict_and_a_missing_run_is_flagged(tmp_path):
    means = {"no_dsa": [50, 50.1], "no_gates": [70, 70.1], "no_aggregation": [60.1, 60]}
    results = scored(tmp_path, cmf=[60, 60.1], depth_2=[40], **means)
    table = verdicts.claims_table("vl-cmfnet", claims.by_paper(results)["vl-cmfnet"])
    rows = {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}
    assert [(row["Gain"], row["Verdict"], row["n"]) for row in rows.values()][:5] == [
        ("", "not run", ""),
        ("+10.00", "supported", "2"),
        ("-10.00", "contradicted", "2"),
        (rows["Aggregation helps"]["Gain"], "not resolved at this scale", "2"),
        ("+20.05", "supported, on one seed", "2, 1 of 2"),
    ]
    assert rows["The gates help"]["Gain"].experiments == ("vl-cmfnet", "no_gates")


def test_a_variant_is_set_against_its_base_and_the_base_against_the_blind(tmp_path):
    results = scored(tmp_path, 1, cmf=[60], as_printed=[55], blind=[40])
    bases = PAPER.jobs["report"].settings["bases"]
    (table,) = verdicts.differences_table("x", results, results, bases)
    assert [row[:4] for row in table.rows] == [
        ["vl-cmfnet", "blind", "accuracy", "+20.00"],
        ["as_printed", "vl-cmfnet", "accuracy", "-5.00"],
    ]


def test_the_scorecard_never_sets_val_against_a_test_servers_figure(tmp_path):
    first, second, third, *_ = scorecard.scorecard(scored(tmp_path, 1, cmf=[60], mcan=[66])).rows
    assert first[2:] == ["71.73", "60.00", "1", "", "not comparable: measured on val"]
    assert (second[2:4], second[-1]) == (["67.17", "66.00"], "differs in data")
    assert third[2:4] == ["65.11", "not run"]


def test_an_ablation_never_stands_in_for_a_headline_run_that_is_missing(tmp_path):
    variants = ("no_gates", "ca-gen-gru-implicit", "ca-gen-gru-spatial", "ca-gen-gru")
    names = (*variants, "as_printed", "ted-fvc-scst", "vilbert-depth-2-grounding")
    results = scored(tmp_path, 1, **dict.fromkeys(names, (60,)))
    assert {row[3] for row in scorecard.scorecard(results).rows} == {"not run"}
