import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from workspaces import REPOSITORY, Workspace

from vlrepro.config.data import ImageCounts
from vlrepro.datasets.demo.archives import generate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side
os.environ.pop("MLFLOW_TRACKING_URI", None)  # never write to the user's own tracker
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}


@pytest.fixture(scope="session")
def shared():
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    """The toy workflow, run by Snakemake once for all test processes."""
    common = tmp_path_factory.getbasetemp()
    root = (common.parent if "PYTEST_XDIST_WORKER" in os.environ else common) / "finished"
    with FileLock(f"{root}.lock"):
        if not Path(f"{root}.done").exists():
            shutil.rmtree(root, ignore_errors=True)
            workspace = Workspace.toy(root)
            workspace.snakemake()
            workspace.commit()
            Path(f"{root}.done").touch()
    return Workspace(root)


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy that the test may change. Its path has a space, as users' paths do."""
    return Workspace(shutil.copytree(finished_once.root, tmp_path / "my work", symlinks=True))


@pytest.fixture
def fresh(tmp_path):
    return Workspace.toy(tmp_path / "my work")


@pytest.fixture(scope="session")
def demo_archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    generate(folder, ImageCounts(train=24, val=8), seed=0)
    return folder
