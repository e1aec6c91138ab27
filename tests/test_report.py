import csv
import io

import pytest
from manual import examples
from readers_of_reports import in_chromium, through_latex
from workspaces import REPOSITORY

from vlrepro.config.load import load_params
from vlrepro.plan.dag import Plan
from vlrepro.report import acg_tables, latex, table, vl_cmfnet_tables, vqa_tables
from vlrepro.report.results import Measured, by_experiment
from vlrepro.stamps import read_stamp

PAPER = load_params(REPOSITORY / "params.yaml").model_copy(update={"scale": "paper"})
RUNS = {run.experiment: run for run in Plan(PAPER).runs}
FULL = {"train_examples": "443757", "scored_examples": "214354"}


def results(tags=FULL, **accuracies):
    return by_experiment(
        [
            Measured(RUNS[name.replace("cmf", "vl-cmfnet")], "id", {"accuracy": value}, tags)
            for name, values in accuracies.items()
            for value in values
        ]
    )


def rows(name, given):
    tables = [*vqa_tables.all_tables(given), *vl_cmfnet_tables.all_tables(given)]
    (found,) = (one for one in tables if one.name == name)
    return {row[0]: dict(zip(found.header, row, strict=True)) for row in found.rows}


def test_seeds_give_the_mean_and_the_sample_deviation():
    found = rows("vqa-val", results(mcan=[128, 129, 130], blind=[44]))
    assert (found["mcan"]["Overall"], found["mcan"]["n"]) == ("129.00 ± 1.00", "3")
    assert (found["blind"]["Overall"], found["blind"]["Number"]) == ("44.00", "")


def test_a_gap_to_the_published_score_is_shown_only_where_all_else_matches(monkeypatch):
    def verdict(**options):
        return rows("vqa-val", results(mcan=[66.17], **options))["mcan"]["Against the paper"]

    assert verdict() == "-1.00"
    assert verdict(tags=FULL | {"train_examples": "2407"}) == "differs in data"
    extracted = Plan(PAPER.model_copy(update={"published_features": False})).runs
    monkeypatch.setitem(RUNS, "mcan", next(run for run in extracted if run.experiment == "mcan"))
    assert verdict() == "differs in features"
    assert rows("vqa-val", results(mcan_grid=[66]))["mcan_grid"]["Published"] == ""


def test_ablations_are_set_against_the_headline_run_and_missing_ones_say_so():
    given = results(cmf=[60, 62], no_dsa=[60.5], as_printed=[1], depth_4=[50])
    dsa = rows("vl-cmfnet-dsa", given)
    assert [row["Overall"] for row in dsa.values()] == ["60.50", "61.00 ± 1.41", "+0.50", "+0.32"]
    gates = rows("vl-cmfnet-gates", given)
    assert (gates["Without gates"]["Overall"], gates["Gain"]["Overall"]) == ("not run", "")
    depths = {n: row["Overall"] for n, row in rows("vl-cmfnet-depth", given).items()}
    assert depths == dict.fromkeys(["2", "6", "8", "12"], "not run") | {
        "4": "50.00",
        "10": "61.00 ± 1.41",
    }


def test_acgs_ablation_says_all_that_differs_from_the_papers_run():
    def note(*names):
        tags = {"train_examples": "1973", "scored_examples": "234"}
        given = by_experiment([Measured(RUNS[name], "id", {"cider": 1}, tags) for name in names])
        return acg_tables.ablation(given, given[0]).note

    assert "differ from the paper's in data." in note("ted-acg", "ted-acg-scst")
    assert "no run to compare" in note("ted-acg")


def test_a_variant_with_another_schedule_is_no_ablation():
    headline, other = results(cmf=[60], no_dsa=[50])
    changed = other.run.model_copy(update={"training": RUNS["mcan"].training})
    other.seeds[0] = other.seeds[0]._replace(run=changed)
    assert rows("vl-cmfnet-dsa", [headline, other])["SA"]["Overall"] == "not run"


HOSTILE = "=1+1 <script>|50% & $_x$"
TABLE = table.Table("t", "Title", ["Name", "Gain"], [[HOSTILE, "-0.50"], ["[b]", "+1.00"]])
SETTING = table.Setting("demo", "generated scenes")


def test_text_stays_text_in_every_format():
    _, first, _ = csv.reader(io.StringIO(table.table_csv(TABLE, SETTING)))
    assert first == [f"'{HOSTILE}", "-0.50", "demo", "generated scenes", ""]
    assert r"| =1+1 \<script\>\|50% \& \$\_x\$ | -0.50 |" in table.markdown(TABLE, SETTING)
    source = latex.table(TABLE, SETTING)
    assert r"=1+1 \textless{}script\textgreater{}\textbar{}50\% \& \$\_x\$ & -0.50 \\" in source
    assert "\n{[}b] & +1.00" in source  # after \\, a bare [ would start a length


def test_any_text_and_the_number_macros_compile(tmp_path):
    every = "".join(map(chr, [*range(600), *range(0x2000, 0x2070), 0x732B, 0x1F436]))
    rows = [[HOSTILE, "1"], *([every[at : at + 20], "2"] for at in range(0, len(every), 20))]
    (tmp_path / "table.tex").write_text(latex.table(TABLE._replace(rows=rows), SETTING))
    (tmp_path / "numbers.tex").write_text(latex.numbers(results(no_dsa=[128, 129, 130])))
    (example,) = examples("report.md", "latex")
    body = example.replace("reports/sample/", "").replace("tables/scorecard", "table")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (paper := tmp_path / "paper.tex").write_text(start + body + r"\end{document}")
    text = through_latex(paper, tmp_path)
    assert "129.00 ± 1.00 over 3 seeds" in text
    assert "=1+1 <script>|50% &" in text
    paper.write_text(paper.read_text().replace("no_dsa", "typo"))
    with pytest.raises(AssertionError, match="No mean of accuracy for typo"):
        through_latex(paper, tmp_path)


@pytest.mark.parametrize("suffix", ["md", "csv", "tex"])
def test_every_table_names_its_scale_and_its_data(finished_once, suffix):
    files = list(finished_once.root.glob(f"reports/demo/tables/*.{suffix}"))
    assert len(files) == 11
    for path in files:
        assert "demo" in path.read_text()
        assert "generated scenes" in path.read_text()


def test_a_number_on_the_page_leads_to_its_run_parameters_and_data(finished_once, tmp_path):
    page = finished_once.root / "reports/demo/index.html"
    score = f"{finished_once.accuracy()['mcan']:.2f}"
    assert f"MCAN\tVQA val\t67.17\t{score}" in in_chromium(page, tmp_path)
    assert f'<a href="#run-mcan" title="From mcan">{score}</a>' in page.read_text()
    origin = page.read_text().split('id="run-mcan"')[1].split("</details>")[0]
    recipe = read_stamp(finished_once.root / "results/demo/runs/mcan/0").recipe
    (run_id,) = {row["run_id"] for row in finished_once.results() if row["experiment"] == "mcan"}
    for part in (run_id, recipe.code, *recipe.inputs.values(), "<dt>commit", "rate</dt><dd>0.001"):
        assert part in origin
