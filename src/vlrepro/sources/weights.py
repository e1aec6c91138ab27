"""The job that fetches a pretrained model, so that compute nodes need no network."""

import shutil
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from vlrepro.errors import InputError

FILES = ["*.json", "vocab.txt", "model.safetensors"]  # no pickle, which could run code


def download_weights(out: Path, model: str) -> None:
    disable_progress_bars()  # they redraw themselves, which garbles a log
    print(f"downloading {model}")
    try:
        snapshot_download(model, allow_patterns=FILES, local_dir=out)
    except Exception as error:  # the hub's client passes on its HTTP library's own errors
        raise InputError(
            f"cannot download the model {model}: {str(error).strip().splitlines()[0]}\n"
            "Check `model` in params.yaml, or set it to a folder, such as ./weights/NAME, "
            "that holds the model's JSON files, any vocab.txt and model.safetensors."
        ) from None
    shutil.rmtree(out / ".cache")  # download times, which would change the job's content
