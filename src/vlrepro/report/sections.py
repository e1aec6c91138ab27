"""What the report shows, section by section: a paper each, the user's own work, and all runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from vlrepro.config.own import OWN
from vlrepro.report import (
    acg_tables,
    attention,
    ca_gen_tables,
    claims,
    examples,
    server_tables,
    transfer_tables,
    verdicts,
    vilbert_tables,
    vl_cmfnet_tables,
    vqa_tables,
)
from vlrepro.report.album import Album
from vlrepro.report.examples import Gallery
from vlrepro.report.figures import curves_figure, depth_figure
from vlrepro.report.provenance import runs_table
from vlrepro.report.published import RECONSTRUCTED, TITLES
from vlrepro.report.question_types import by_type
from vlrepro.report.results import Result
from vlrepro.report.table import Table
from vlrepro.training.record import read_record

SIDE_BY_SIDE = 4  # experiments in one gallery


class Plot(NamedTuple):
    name: str
    title: str
    figure: Figure


@dataclass
class Section:
    name: str
    title: str
    note: str = ""
    verdicts: Counter[str] = field(default_factory=Counter)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)


class Contents:
    def __init__(
        self,
        results: Sequence[Result],
        album: Album,
        waiting: Mapping[str, str],
        bases: Mapping[str, str],
    ) -> None:
        self.results, self.album, self.waiting, self.bases = results, album, waiting, bases
        self.of_papers = [result for result in results if not result.run.is_own]

    def sections(self) -> list[Section]:
        found = [*self._papers(), *self._own(), self._everything()]
        for section in found:
            section.galleries = [one for one in section.galleries if one.examples]
        return found

    def _papers(self) -> Iterator[Section]:
        fill = {
            "vl-cmfnet": self._vl_cmfnet,
            "ca-gen": self._ca_gen,
            "acg": self._acg,
            "vilbert": self._vilbert,
        }
        claimed = claims.by_paper(self.of_papers)
        for paper, add_the_rest in fill.items():
            names = (paper, "mcan") if paper == "vl-cmfnet" else (paper,)
            if not (its := [r for r in self.of_papers if r.run.paper in names]):
                continue
            section = Section(paper, TITLES[paper], RECONSTRUCTED.get(paper, ""))
            if stated := claimed.get(paper):
                section.verdicts.update(map(verdicts.verdict, stated))
                section.tables.append(verdicts.claims_table(paper, stated))
            add_the_rest(section)
            self._differences_and_curves(section, its)
            yield section

    def _vl_cmfnet(self, section: Section) -> None:
        results = self.of_papers
        section.tables += vl_cmfnet_tables.all_tables(results)
        base, mcan = (vl_cmfnet_tables.headline_result(results, p) for p in ("vl-cmfnet", "mcan"))
        self._answers(section, [base, mcan])
        if not base:
            return
        if sum(map(bool, (sweep := vl_cmfnet_tables.depth_sweep(results, base)).values())) > 1:
            section.plots.append(Plot("vl-cmfnet-depth", "Accuracy by depth", depth_figure(sweep)))
        routed = attention.routing(base, self.album)
        section.plots.append(Plot("vl-cmfnet-routing", "Routing weights by layer", routed))

    def _ca_gen(self, section: Section) -> None:
        section.tables += ca_gen_tables.all_tables(self.of_papers, self.waiting.get("vqa-cp", ""))
        flat = ca_gen_tables.row(self.of_papers, layers=0)[:2]
        self._answers(section, [*ca_gen_tables.row(self.of_papers), *flat])

    def _acg(self, section: Section) -> None:
        section.tables += acg_tables.papers_tables(self.of_papers)
        self._captions(section, acg_tables.example_runs(self.of_papers))

    def _vilbert(self, section: Section) -> None:
        waiting = [v for k, v in self.waiting.items() if k in ("crawl", "vcr", "flickr30k")]
        section.tables += vilbert_tables.all_tables(self.of_papers, waiting)
        section.tables += transfer_tables.all_tables(self.of_papers)
        first = {r.run.task: r for r in vilbert_tables.fine_tuned(self.of_papers) if r.run.headline}
        self._answers(section, [first.get("vqa")])
        if found := first.get("grounding"):
            section.galleries.append(examples.grounding(section.name, found, self.album))
        for found in (first[task] for task in sorted(first) if task.endswith("retrieval")):
            section.galleries.append(examples.retrieval(section.name, found, self.album))

    def _own(self) -> Iterator[Section]:
        """One for each dataset of the user's, and for each task that has a model of theirs."""
        groups: dict[str, list[Result]] = {}
        for result in (result for result in self.results if result.run.is_own):
            run = result.run
            key = run.dataset if run.on_own_data else f"models-{run.task}"
            groups.setdefault(key, []).append(result)
        for name, its in groups.items():
            run, data = its[0].run, name.removeprefix(OWN)
            title = f"Your data: {data}" if run.on_own_data else f"Your models: {run.task}"
            section, sighted = Section(name, title), [r for r in its if not r.run.is_blind]
            if run.on_own_data:
                tables = acg_tables if run.task == "captioning" else vqa_tables
                title = f"Scores on the test images of {data}"
                section.tables.append(
                    tables.experiments(its).filled._replace(name=name, title=title)
                )
            self._differences_and_curves(section, its)
            if run.task == "captioning":
                self._captions(section, sighted[-SIDE_BY_SIDE:])
            elif run.task == "vqa":
                self._answers(section, sighted)
            yield section

    def _everything(self) -> Section:
        public = [result for result in self.results if not result.run.on_own_data]
        modules = (vqa_tables, server_tables, acg_tables)
        tables = [table for module in modules for table in module.all_tables(public)]
        return Section("all", "All experiments", tables=[*tables, runs_table(self.results)])

    def _answers(self, section: Section, given: Iterable[Result | None]) -> None:
        if not (found := [result for result in given if result]):
            return
        unseeing = verdicts.blind(found[0], self.results)
        section.tables.append(by_type(section.name, [*found, *filter(None, [unseeing])]))
        if singles := [result for result in found if not result.run.ensemble][:SIDE_BY_SIDE]:
            section.galleries.append(attention.gallery(section.name, singles, self.album))
        self._disagreements(section, found)

    def _captions(self, section: Section, found: Sequence[Result]) -> None:
        if found:
            section.galleries.append(examples.captions(section.name, found, self.album))
            self._disagreements(section, found[::-1])

    def _disagreements(self, section: Section, found: Sequence[Result]) -> None:
        if other := found[1] if found[1:] else verdicts.blind(found[0], self.results):
            drawn = examples.disagreements(section.name, found[0], other, self.album)
            section.galleries.append(drawn)

    def _differences_and_curves(self, section: Section, its: Sequence[Result]) -> None:
        section.tables += verdicts.differences_table(section.name, its, self.results, self.bases)
        curves = {result: read_record(result.seeds[0].trained).curve for result in its}
        for task, metric in {r.run.task: r.run.metric for r in its if curves[r]}.items():
            on_task = {r.run.name: curves[r] for r in its if r.run.task == task and curves[r]}
            name, title = f"curves-{section.name}-{task}", f"Training curves: {task}"
            section.plots.append(Plot(name, title, curves_figure(on_task, metric)))
