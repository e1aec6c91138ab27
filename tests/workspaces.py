"""Driving a workspace through the real tools, as a user would."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mlflow import MlflowClient
from ruamel.yaml import YAML

import vlrepro

REPOSITORY = Path(__file__).parents[1]
TRAINING = {"epochs": 1, "batch_size": 64, "rate": 0.001}  # two steps
SMALL = {"width": 8, "heads": 2, "ff_width": 8}
EXPERIMENTS = {
    "vl-cmfnet": {
        "features": "grid",
        "model": {"name": "vl-cmfnet", **SMALL, "mlp_width": 8}
        | {"language_layers": 2, "vision_layers": 2, "fusion_layers": 2},
        "training": dict(TRAINING),
    },
    "mcan": {
        "features": "regions",
        "model": {"name": "mcan", **SMALL, "layers": 1},
        "training": dict(TRAINING),
    },
    "blind": {"model": {"name": "blind", "width": 8}, "training": dict(TRAINING)},
}


def jobs_in(output):
    """The jobs that really computed something."""
    return set(re.findall(r"^(\S+): done in", output, re.MULTILINE))


def training_of(experiment, seed=0):
    return {f"runs/{experiment}/{seed}", f"scores/{experiment}/{seed}", "report"}


class Workspace:
    def __init__(self, root, programs=Path(sys.executable).parent):
        self.root = Path(root)
        self.env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}

    @classmethod
    def toy(cls, root):
        workspace = cls(vlrepro.init(root))
        workspace.shrink()
        return workspace

    def shrink(self):
        sizes = {"train": 20, "val": 8}
        self.set({"device": "cpu", "demo.data.images": sizes, "demo.experiments": EXPERIMENTS})
        self.set({"demo.ensembles": {}, "variants": {}})

    def bare_path(self):
        """A PATH with the programs that the workflow needs: no Java, and no compiler."""
        (folder := self.root.parent / "programs").mkdir()
        for name in ("bash", "sh", "tee", "git", "which"):
            (folder / name).symlink_to(shutil.which(name))
        return os.pathsep.join([self.env["PATH"].split(os.pathsep)[0], str(folder)])

    def set(self, settings):
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for dotted, value in settings.items():
            *sections, key = dotted.split(".")
            node = params
            for section in sections:
                node = node[section]
            node[key] = value
        yaml.dump(params, self.root / "params.yaml")

    def edit(self, source, old, new):
        path = self.root / "src" / "vlrepro" / source
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def start(self, *command, **env):
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=self.root,
            env=self.env | env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def run(self, *command, fails=False, **env):
        process = self.start(*command, **env)
        output = process.communicate()[0]
        assert (process.returncode != 0) == fails, output
        return output

    def snakemake(self, *arguments, **options):
        return self.run("snakemake", "--cores", "2", *arguments, **options)

    def ask_dvc(self, *question):
        return json.loads(self.run("dvc", *question, "--json").splitlines()[-1])  # after warnings

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "results")

    def assert_both_idle(self):
        # DVC first: a run of Snakemake could repair its lock file.
        assert self.ask_dvc("status") == {}
        assert "Nothing to be done" in self.snakemake("--dry-run")

    def results(self, scale="demo"):
        with (self.root / "reports" / scale / "results.csv").open() as file:
            return list(csv.DictReader(file))

    def scores(self, metric, scale="demo"):
        rows = self.results(scale)
        return {r["experiment"]: float(r["value"]) for r in rows if r["metric"] == metric}

    def accuracy(self, scale="demo"):
        return self.scores("accuracy", scale)

    def table(self, name):
        with (self.root / f"reports/demo/tables/{name}.csv").open() as file:
            return list(csv.DictReader(file))

    def mlflow(self):
        return MlflowClient(f"sqlite:///{self.root / 'mlflow.db'}")

    def tracked(self, scale="demo"):
        client = self.mlflow()
        return client.search_runs([client.get_experiment_by_name(f"vlrepro-{scale}").experiment_id])
