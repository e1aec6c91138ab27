"""The job that tries a user's model out, before any training is paid for."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from vlrepro.config.own import OwnModel
from vlrepro.errors import InputError
from vlrepro.files import write_json
from vlrepro.nn.decoder import Decoder
from vlrepro.nn.inputs import PADDING, Images, Sizes
from vlrepro.training.own_model import build, source_of

TOLERANCE = 1e-3
EXAMPLES, WORDS, ANSWERS = 3, 11, 7


def check(out: Path, model: OwnModel, task: str, word_width: int, width: int, side: int) -> None:
    """On random inputs: the output's shape, a gradient, and no effect of padding or neighbours."""
    torch.manual_seed(0)
    sizes = Sizes(WORDS, word_width, ANSWERS, width, side)
    if task == "captioning":
        sizes = Sizes(WORDS, feature_width=width)
    rows = side**2 or 5
    mask = torch.arange(rows) < torch.tensor([rows, max(1, rows - 2), rows])[:, None]
    boxes = torch.rand(EXAMPLES, rows, 2, 2).sort(2).values.flatten(2)
    images = Images(torch.rand(EXAMPLES, rows, width), boxes, mask, torch.full((EXAMPLES, 2), 99))
    words = torch.randint(4, WORDS, (EXAMPLES, model.max_words))
    words[1, max(1, model.max_words // 2) :] = PADDING

    def demand(holds: object, what: str) -> None:
        if not holds:
            raise InputError(f"{model.file}: {what}. See docs/extending.md.")

    def scores(words: Tensor, images: Images) -> Tensor:
        if task != "captioning":
            return network(words, images)
        decoder = getattr(network, "decoder", None)
        demand(isinstance(decoder, Decoder), "a captioner needs a Decoder as its `decoder`")
        assert decoder
        demand(decoder.max_words == model.max_words, "its decoder's max_words must be the model's")
        return decoder(words[:, None, :1], network(images, None))[:, 0, 0]

    with _blaming(model.file):
        network = build(model, str(source_of(model)), sizes)
        wanted = (EXAMPLES, WORDS if task == "captioning" else ANSWERS)
        found = scores(words, images)
        demand(found.shape == wanted, f"it gives {tuple(found.shape)}, and must give {wanted}")
        found.sum().backward()
        gradients = [one.grad for one in network.parameters() if one.grad is not None]
        demand(all(one.isfinite().all() for one in (found, *gradients)), "it is not finite")

        network.eval()
        together, kept = scores(words, images)[1], int(mask[1].sum())
        alone = Images(*(part[1:2] for part in images))
        noise = alone._replace(features=alone.features + ~alone.mask[..., None])
        cut = (
            noise if side else Images._make([*(part[:, :kept] for part in alone[:3]), alone.sizes])
        )
        trials = {
            "chance, or the other examples of its batch": (words[1:2], alone),
            "padded words, so mask those that are 0": (words[1:2, words[1] != PADDING], alone),
            "padded regions, so use images.mask": (words[1:2], cut),
        }
        for cause, given in trials.items():
            same = torch.allclose(scores(*given)[0], together, atol=TOLERANCE)
            demand(same, f"an example's scores depend on {cause}")
    write_json(out / "tried.json", {"parameters": sum(map(Tensor.numel, network.parameters()))})


@contextmanager
def _blaming(file: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(
            f"{place}: {type(error).__name__}: {error}\n"
            "Correct the file, or the model's settings in params.yaml. See docs/extending.md."
        ) from None
