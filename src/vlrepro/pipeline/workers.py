"""Running one job's function in several processes, through torchrun."""

import datetime
import logging
import os
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import torch
from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from vlrepro.devices import claim
from vlrepro.errors import InputError, without_traceback

PATIENCE = datetime.timedelta(hours=1)  # for another process, which may be loading its data


def launch(function: Callable[..., None], out: Path, arguments: dict[str, Any]) -> None:
    call = out / ".scratch" / "call.pickle"
    call.parent.mkdir(exist_ok=True)
    call.write_bytes(pickle.dumps((function, out, arguments)))
    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)  # each process says why
    options = ["--standalone", "--local-addr=127.0.0.1", "--module"]
    count = f"--nproc-per-node={arguments['machine'].processes}"
    try:
        torchrun.main([*options, count, __name__, str(call), str(os.getpid())])
    except (ChildFailedError, SignalException):
        raise InputError("the job's processes stopped; any cause is above.") from None


def work(call: Path, parent: int) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    function, out, arguments = pickle.loads(call.read_bytes())
    rank, gpu = int(os.environ["RANK"]), arguments["machine"].gpu
    if gpu:
        with suppress(RuntimeError, AssertionError):  # `claim` then says what is wrong
            torch.cuda.set_device(rank)
        claim(arguments["machine"])
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if gpu else "gloo", timeout=PATIENCE)
    if rank == 0:
        function(out, **arguments)
    else:  # it reads the job's saved state; what it writes or prints only repeats rank 0
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
            Path(folder, ".scratch").symlink_to(call.parent.absolute())
            function(Path(folder), **arguments)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def _die_with(parent: int) -> None:
    """Torchrun gives each process its own session, which a SIGKILL of the job would not reach."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    with without_traceback():
        work(Path(sys.argv[1]), int(sys.argv[2]))
