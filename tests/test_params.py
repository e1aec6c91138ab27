import pytest
from workspaces import REPOSITORY

from vlrepro import InputError
from vlrepro.config.load import load_params
from vlrepro.config.models import CaGenConfig, VlCmfNetConfig
from vlrepro.plan.dag import Plan
from vlrepro.report.published import CA_GEN_TRAINING, PUBLICATIONS
from vlrepro.training.optimiser import rates

SHIPPED = (REPOSITORY / "params.yaml").read_text()


@pytest.fixture
def load(tmp_path):
    def run(old="", new="", encoding="utf-8", text=SHIPPED):
        assert old in text
        (tmp_path / "params.yaml").write_bytes(text.replace(old, new, 1).encode(encoding))
        return load_params(tmp_path / "params.yaml")

    return run


def test_paper_scale_has_the_papers_recipes(load):
    experiments = load("scale: demo", "scale: paper").resolved().experiments
    assert experiments["vl-cmfnet"].model == VlCmfNetConfig()
    assert experiments["mcan"].model == PUBLICATIONS["mcan"].model
    assert experiments["mcan"].training == PUBLICATIONS["mcan"].training
    assert experiments["as_printed"].training == PUBLICATIONS["vl-cmfnet"].training
    for graph in ("implicit", "spatial"):
        assert experiments[f"ca-gen-{graph}"].model == CaGenConfig(graph=graph)
        assert experiments[f"ca-gen-{graph}"].training == CA_GEN_TRAINING
    assert "depth_10" not in experiments
    expected = {
        "ca-gen-spatial": [70 / 2 ** max(0, (epoch - 6) // 2) for epoch in range(1, 16)],
        "mcan": [2.5, 5, 7.5, *[10] * 7, 2, 2, 0.4],
        "vl-cmfnet": [2.5, 5, 7.5, *[5] * 10, 5 / 4, 5 / 16, 5 / 64],
        "as_printed": [2.5, 5, 7.5, *(5 / 4**epoch for epoch in range(13))],
    }
    for name, in_units in expected.items():
        assert [rate / 1e-5 for rate in rates(experiments[name].training)] == pytest.approx(
            in_units
        )


@pytest.mark.parametrize("scale", ["demo", "sample"])
def test_every_variant_fits_every_scale(load, scale):
    text = SHIPPED.replace("scale: demo", f"scale: {scale}")
    headline = set(load(text=text).resolved().experiments)
    every = set(load("ablations: auto", "ablations: true", text=text).resolved().experiments)
    assert {"vl-cmfnet", "ca-gen-cp-spatial", "ted", "vilbert-blind"} <= headline
    assert {"no_dsa", "ca-gen-gru-implicit", "ted-fvc", "single-stream"} <= every - headline
    assert not {"mcan-test", "vilbert-depth-8"} & every


def test_a_file_saved_on_windows_and_a_rate_without_a_point(load):
    assert load(encoding="utf-8-sig", text=SHIPPED.replace("\n", "\r\n")) == load()
    assert load("rate: 1.0e-3", "rate: 1e-3") == load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scale: demo", "scale: Demo", "scale: .*'demo', 'sample' or 'paper'"),
        ("seeds: [0]", "seeds: [0, 0]", "seeds: a seed is listed twice"),
        ("seeds: [0]", "seeds: 3", "seeds: .*list, not 3"),
        ("device: auto", "Device: auto", "Device: .*did you mean device"),
        ("mlp_width: 48", "mpl_width: 48", "vl-cmfnet.model.mpl_width: .*mean mlp_width"),
        ("rate: 1.0e-3", "rate: .nan", "training.rate: .*finite"),
        ("rate: 1.0e-3", "rate: -1", "training.rate: .*greater than 0"),
        ("epochs: 5", "epochs: true", "training.epochs: .*integer"),
        ("epochs: 5", "epochs: 1", "training: warmup and decay cover 2 epochs"),
        ("name: blind", "name: blnd", "blind.model.name: .*'vl-cmfnet', 'mcan', 'blind'"),
        ("    mcan_grid:", "    ../up:", r"experiments\.\.\./up: .*pattern"),
        ("    mcan_grid:", "    mcan:", 'duplicate key "mcan"'),
        ("device: auto", "device: auto: cpu", "Correct the YAML"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(load, old, new, message):
    line = SHIPPED[: SHIPPED.index(old)].count("\n") + 1
    with pytest.raises(InputError, match=rf"params\.yaml, line {line}: .*{message}"):
        load(old, new)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("heads: 4", "heads: 5", "width 48 must be a multiple of heads 5"),
        ("features: grid", "features: regions", "vl-cmfnet routes over a grid"),
        ("features: regions", "features: region", "mcan needs `features` set to one of"),
        ("{dsa: false}", "{dsa: maybe}", "variants.no_dsa.model.dsa: .*boolean"),
        (
            "no_dsa: {base: vl-cmfnet",
            "no_dsa: {base: cmf",
            "variants.no_dsa: its base must be one of",
        ),
        ("spatial: ca-gen-spatial", "spatial: ca-gen-implicit", "ensemble ca-gen needs `spatial`"),
        ("{layers: 0}", "{graph: spatial}", "variants.ca-gen-0-layers: .*needs `implicit`"),
        ("weight: 0.5", "weight: 2", "ca-gen.weight: .*less than or equal to 1"),
        ("no_dsa:", "mcan:", "variants.mcan: an experiment has this name"),
        ("sources: {}", "sources: {gloev: {urls: [x]}}", "sources.gloev is not a source"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(load, old, new, message):
    with pytest.raises(InputError, match=message):
        Plan(load(old, new, text=SHIPPED.replace("ablations: auto", "ablations: true")))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "key: value"),
        ("#" * 2**21, "above the limit"),
        ("a: " + "[" * 5000, "depth"),
        (BOMB + "seeds: *a59", "seeds"),
    ],
    ids=["empty", "huge", "deep", "aliases"],
)
def test_files_that_are_no_parameters_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text=text)


def test_another_address_must_serve_the_official_bytes(load):
    text = SHIPPED.replace("scale: demo", "scale: paper")
    plan = Plan(load("sources: {}", "sources: {glove: {urls: [/data/g.zip]}}", text=text))
    source = plan.jobs["raw/archives/glove"].settings["source"]
    assert (source.urls, source.sha256[:8]) == (["/data/g.zip"], "617afb2f")


def test_values_that_can_mean_one_thing_are_read_as_that(tmp_path):
    text = clean = (REPOSITORY / "params.yaml").read_text()
    for old, new in {
        "vision_layers: 2\n": 'vision_layers: "2"\n',
        "seeds: [0]": "seeds: ['0']",
        "rate: 3.0e-3}": "rate: '3e-3'}",
        "optimiser: adamax": "optimiser: Adamax",
        "{name: mcan": "{name: MCAN",
        "published_features: true": "published_features: Yes",
        "{dsa: false}": "{dsa: no}",
    }.items():
        assert old in text
        text = text.replace(old, new)
    found = []
    for one in (clean, text):
        (tmp_path / "params.yaml").write_text(one.replace("scale: demo", "scale: paper"))
        params = load_params(tmp_path / "params.yaml")
        found.append((params.seeds, params.demo, params.resolved()))
    assert found[0] == found[1]
