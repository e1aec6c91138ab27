"""Finding GPUs without importing torch, and giving each job its own."""

import itertools
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vlrepro.errors import InputError

LOCKS = Path("/tmp/vlrepro-gpus")  # of the machine, and so of every workspace on it
SEATS = "VLREPRO_JOBS_PER_GPU"  # from Snakemake's --resources, which is how a card is shared


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.split(",") if name.strip() not in ("", "-1")]
    if shutil.which("nvidia-smi"):
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
        if listing.returncode == 0:
            cards = [line for line in listing.stdout.splitlines() if line.startswith("GPU ")]
            return [str(number) for number in range(len(cards))]
    # A card whose driver is broken must lead to an error, not to a quiet run on the CPU.
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def gpus_to_use(device: str) -> int:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"there is no device {device!r}. Use auto, cpu or cuda.")
    return 0 if device == "cpu" else max(len(visible_gpus()), int(device == "cuda"))


@contextmanager
def taking_gpus(count: int) -> Iterator[None]:
    """Show this process only GPUs that no other job on the machine has, waiting until there are."""
    gpus, said = visible_gpus(), False
    if not count or not gpus:
        yield
        return
    if count > len(gpus):
        raise InputError(f"the job was given {count} GPUs, but sees {len(gpus)}. Ask for fewer.")
    with suppress(FileExistsError):
        LOCKS.mkdir()
        LOCKS.chmod(0o777)  # other users' jobs count too
    while True:
        with ExitStack() as held:
            if len(taken := _take(gpus, count, held)) == count:
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
                yield
                return
        if not said:
            print(f"waiting for {count} free GPU(s)", flush=(said := True))
        time.sleep(random.uniform(0.5, 1.5))  # so that two that each got half do not meet again


def _take(gpus: list[str], count: int, held: ExitStack) -> list[str]:
    # Each of Slurm's allocations numbers its own cards from 0.
    allocation, taken = os.environ.get("SLURM_JOB_ID", ""), list[str]()
    for seat, gpu in itertools.product(range(int(os.environ.get(SEATS, "1"))), gpus):
        if len(taken) < count and gpu not in taken:
            with suppress(Timeout):
                name = f"{allocation}-{gpu.strip().replace('/', '-')}-{seat}"
                held.enter_context(FileLock(LOCKS / name, timeout=0, mode=0o666))
                taken.append(gpu)
    return taken
