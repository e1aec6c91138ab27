"""The whole demo: that its models learn, its report reads, and its runs take photographs."""

import re
import zipfile

import pandas as pd
import pytest
from manual import examples, run_commands
from readers_of_reports import in_chromium, through_latex
from workspaces import Workspace, jobs_in

import vlrepro
from vlrepro.datasets.demo.scenes import SIDE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo")]  # one process runs the workflow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    workspace = Workspace(vlrepro.init(tmp_path_factory.mktemp("whole") / "demo"))
    workspace.output = workspace.run("snakemake", "--cores", "all")
    return workspace


def test_in_the_demo_every_model_beats_the_blind_one_by_15_points(demo):
    scores = demo.accuracy()
    print(scores)
    for name in ("vl-cmfnet", "mcan", "mcan_grid", "ca-gen-implicit", "ca-gen-spatial", "ca-gen"):
        assert scores[name] >= scores["blind"] + 15, name
    assert scores["ca-gen-cp"] >= scores["blind-cp"] + 15
    cider = demo.scores("cider")
    print(cider)
    blind = max(cider["blind-captioner"], cider["blind-captioner-scst"])
    assert min(cider["ted-acg"], cider["ted-acg-scst"]) >= 2 * blind > 0
    value = {(r["experiment"], r["split"], r["metric"]): float(r["value"]) for r in demo.results()}
    print({key: score for key, score in value.items() if key[0].startswith(("vilbert", "chance"))})
    baselines = {
        "vilbert-vqa": ["blind"],
        "vilbert-vcr": ["chance-vcr", "vilbert-blind-vcr"],
        "vilbert-grounding": ["chance-grounding"],
        "vilbert-retrieval": ["chance-retrieval"],
        "vilbert-zero-shot": ["chance-zero-shot-retrieval"],
    }
    assert baselines.keys() <= {name for name, *_ in value}
    for (name, *measure), ours in value.items():
        for baseline in (value[other, *measure] for other in baselines.get(name, ())):
            assert ours >= baseline + (100 - baseline) / 3, (name, measure)
    recall = demo.scores("r@10")
    assert recall["vilbert-zero-shot"] >= 2 * recall["chance-zero-shot-retrieval"]
    peaks = re.findall(r"peak (\d+) of (\d+) MB", demo.output)
    assert len(peaks) == len(jobs_in(demo.output)) > 30
    assert all(int(peak) <= int(declared) for peak, declared in peaks)
    parses = pd.read_parquet(demo.root / "results/demo/parses/shards/0/parses.parquet")
    assert [" ".join(tokens) for tokens in parses.tokens] == [
        t.replace("?", " ?") for t in parses.text
    ]
    demo.assert_both_idle()


def test_the_report_opens_in_a_browser_and_its_latex_compiles(demo, tmp_path):
    report = demo.root / "reports/demo"
    shown = in_chromium(report / "index.html", tmp_path)
    first = demo.table("scorecard")[0]
    assert shown.index(f"71.73\t{demo.accuracy()['vl-cmfnet']:.2f}") < shown.index("The claims of")
    for part in ("by question type", "Attention over", "Routing weights", "Grounding", "disagree"):
        assert part in shown
    assert {row["Model"] for row in demo.table("scorecard") if row["n"] == "1"} == {
        *("VL-CMFNet", "MCAN", "CA-GEN", "ACG", "ViLBERT")
    }
    assert first["Measured"] in through_latex(report / "report.tex", tmp_path)


def unpacked(demo, run, dataset, folder, count=6):
    """A run's scored examples, for a few images that are now files named by their ids."""
    results = demo.root / "results/demo"
    scored = pd.read_parquet(results / f"scores/{run}/0/examples.parquet")
    scored = scored[scored.image_id.isin(scored.image_id.unique()[:count])]
    listed = pd.read_parquet(results / f"images/check/{dataset}/images.parquet")
    wanted = listed[listed.image_id.isin(scored.image_id)].set_index("member").image_id
    folder.mkdir(exist_ok=True)
    for archive in map(zipfile.ZipFile, results.glob("raw/demo/*.zip")):
        for member in wanted.index.intersection(archive.namelist()):
            (folder / f"{wanted[member]}.jpg").write_bytes(archive.read(member))
    return scored.assign(file=scored.image_id.astype(str) + ".jpg")


@pytest.mark.parametrize("run", ["ca-gen", "vilbert-vqa"])
def test_ask_repeats_the_scored_answers(demo, tmp_path, run):
    scored = unpacked(demo, run, "vqa", tmp_path)
    records = vlrepro.ask(run, tmp_path, scored.text.tolist(), workspace=demo.root)
    said = {(one["file"], one["question"]): one["answer"] for one in records}
    assert [said[key] for key in zip(scored.file, scored.text, strict=True)] == [*scored.said]


def test_caption_repeats_the_scored_captions(demo, tmp_path):
    scored = unpacked(demo, "ted-acg-scst", "karpathy", tmp_path)
    records = vlrepro.caption("ted-acg-scst", tmp_path, pictures=tmp_path, workspace=demo.root)
    assert {r["file"]: r["caption"] for r in records} == dict(scored[["file", "said"]].to_numpy())
    assert len(list(tmp_path.glob("*.png"))) == len(scored)


def test_ground_repeats_the_scored_boxes(demo, tmp_path):
    for row in unpacked(demo, "vilbert-grounding", "refcoco", tmp_path, 2).itertuples():
        (record,) = vlrepro.ground(
            "vilbert-grounding",
            tmp_path / row.file,
            row.text,
            pictures=tmp_path,
            workspace=demo.root,
        )
        assert record["box"] == pytest.approx(SIDE * row.said, abs=0.1)


@pytest.mark.parametrize("run", ["vilbert-retrieval", "vilbert-zero-shot"])
def test_search_repeats_the_scored_ranking(demo, tmp_path, run):
    scored = unpacked(demo, run, "flickr30k", tmp_path, count=1000).drop_duplicates("text").head(3)
    options = {"top": 3, "pictures": tmp_path / "out", "workspace": demo.root}
    records = vlrepro.search(run, tmp_path, scored.text.tolist(), **options)
    assert [r["file"] for r in records] == [f"{id_}.jpg" for ids in scored.said for id_ in ids]


def test_the_manuals_commands_run(demo):
    scored = unpacked(demo, "mcan", "vqa", demo.root / "photos", count=3)
    output = run_commands(demo, "photographs.md")
    output += demo.run("python", "-c", *examples("photographs.md", "python"))
    assert [output.count(file) for file in scored.file.unique()] == [5, 5, 5]
