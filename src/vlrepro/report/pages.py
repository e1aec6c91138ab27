"""The report's files: its tables and figures, and the two pages that hold them."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import matplotlib
from PIL import Image

from vlrepro.files import write_text
from vlrepro.pictures import PLAIN, sheet
from vlrepro.report import latex, provenance
from vlrepro.report.results import Result
from vlrepro.report.sections import Section
from vlrepro.report.table import Setting, Table, markdown, markdown_text, table_csv

UNDATED = {"CreationDate": None, "Creator": None, "Producer": None}  # equal runs give equal files


class Pages:
    def __init__(
        self,
        out: Path,
        results: Sequence[Result],
        scorecard: Table,
        sections: Sequence[Section],
        absent: Sequence[str],
    ) -> None:
        self.out, self.results, self.scorecard = out, results, scorecard
        self.sections, self.absent = sections, absent
        self.sources = {result.run.experiment: result.run.source for result in results}

    def setting(self, table: Table | None = None) -> Setting:
        names = (table and table.experiments) or self.sources
        sources = dict.fromkeys(self.sources[name] for name in names)
        return Setting(self.results[0].run.scale, "; ".join(sources))

    def write(self) -> None:
        self._tables()
        self._figures()
        self._markdown()
        self._html()

    def _tables(self) -> None:
        groups = [[self.scorecard], *(section.tables for section in self.sections)]
        for table in (table for group in groups for table in group):
            for suffix, form in {"md": markdown, "csv": table_csv, "tex": latex.table}.items():
                path = self.out / "tables" / f"{table.name}.{suffix}"
                write_text(path, form(table, self.setting(table)))
        write_text(self.out / "numbers.tex", latex.numbers(self.results))
        write_text(self.out / "report.tex", latex.document(groups))
        write_text(self.out / "runs.md", provenance.runs_page(self.results))

    def _figures(self) -> None:
        for folder in ("figures", "examples"):
            (self.out / folder).mkdir(exist_ok=True)
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
            for section in self.sections:
                for name, _, figure in section.plots:
                    figure.supxlabel(str(self.setting()), color="#57606a", **PLAIN)
                    path = self.out / "figures" / f"{name}.png"
                    figure.savefig(path, dpi=130, metadata={"Software": None})
                    figure.set_layout_engine("none")  # it has been laid out
                    figure.savefig(path.with_suffix(".pdf"), metadata=UNDATED)
                for one in section.galleries:
                    drawn = sheet(one.examples, one.columns, f"{self.setting()} {section.note}")
                    drawn.savefig(self.out / "examples" / f"{one.name}.pdf", metadata=UNDATED)

    def _markdown(self) -> None:
        def linked(table: Table, level: int = 3) -> str:
            return markdown(table, self.setting(table), level, runs_page="runs.md")

        parts = [
            f"# Results at {self.setting().scale} scale\n\nEach score links to its runs, and has a "
            "row in [results.csv](results.csv).\n",
            linked(self.scorecard, 2),
            *(f"**Missing.** {markdown_text(note)}\n" for note in self.absent),
        ]
        for section in self.sections:
            parts += [f"## {markdown_text(section.title)}\n", *map(linked, section.tables)]
            parts += (
                f"### {p.title}\n\n![{p.title}](figures/{p.name}.png)\n" for p in section.plots
            )
        write_text(self.out / "README.md", "\n".join(parts))

    def _html(self) -> None:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("vlrepro.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        pages.filters.update(
            plot=lambda name: _inline("png", (self.out / "figures" / f"{name}.png").read_bytes()),
            photograph=_photograph,
        )
        origins = {result.run.experiment: provenance.origins(result) for result in self.results}
        page = pages.get_template("index.html").render(report=self, origins=origins)
        write_text(self.out / "index.html", page)


def _photograph(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    return _inline("jpeg", file.getvalue())


def _inline(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
