"""Finding GPUs without importing torch, and giving each job its own."""

import itertools
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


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


def take_gpu(locks: Path) -> BaseFileLock:
    """Show this process only the least busy GPU, which it holds for as long as the lock."""
    gpus = visible_gpus()
    for sharers, gpu in ((n, gpu) for n in itertools.count() for gpu in gpus or [""]):
        lock = FileLock(locks / f"{socket.gethostname()}-{gpu.replace('/', '-')}-{sharers}")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            if gpus:
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            return lock
    raise AssertionError("the count has no end")
