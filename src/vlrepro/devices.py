"""Turning the machine that a job was given into a torch device."""

import ctypes
import os
import platform

import torch

from vlrepro.config.machine import Machine
from vlrepro.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt


def claim(machine: Machine) -> torch.device:
    """Keep torch to the job's threads, and return its device. An unusable GPU is an error."""
    torch.set_num_threads(machine.threads)
    os.environ["RAYON_NUM_THREADS"] = str(machine.threads)  # those of the tokenizers library
    if not machine.gpu:
        _reuse_freed_memory()
        return torch.device("cpu")
    try:
        (torch.ones(1, device="cuda") + 1).item()  # a build can see a card yet lack its kernels
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"torch {torch.__version__} cannot use the GPU: {str(error).splitlines()[0]}\n"
            "Set VLREPRO_TORCH_INDEX to a torch build for this card and driver, "
            "or set `device: cpu` in params.yaml."
        ) from None
    # cuDNN's default would round float32 convolutions and recurrences to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def _reuse_freed_memory() -> None:
    """Glibc gives large tensors back to the system, and each step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**28)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**29)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
