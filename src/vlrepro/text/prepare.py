"""The job that makes a task's lists of words, answers and arc labels, and its word vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vlrepro.config.data import Text
from vlrepro.datasets.glove import read_vectors
from vlrepro.errors import InputError
from vlrepro.files import write_json
from vlrepro.text.answers import answer_list
from vlrepro.text.trees import label_list, with_parses
from vlrepro.text.words import word_list

COMMON = "multiple_choice_answer"


def prepare(
    out: Path,
    questions: Path,
    glove: Path,
    text: Text,
    parses: Sequence[Path] = (),
    more: Sequence[Path] = (),
) -> None:
    """The words are those of train, and of any `more` tables that are trained on."""
    tables = (questions / "train.parquet", *more)
    train = pd.concat(pd.read_parquet(one, columns=["question_id", "question"]) for one in tables)
    train = with_parses(train, parses)
    words = word_list(train)
    # Every GloVe has "the", so questions in another language are not taken for a damaged file.
    known = read_vectors(glove, text.glove_width, [*words, "the"])
    print(
        f"GloVe has {len(known.keys() & words):,} of {len(words):,} words; the others start at zero"
    )
    zero = np.zeros(text.glove_width, np.float32)

    common = pd.concat(
        pd.read_parquet(questions / f"{split}.parquet").filter([COMMON, "verbatim"])
        for split in text.answers_from.split("+")
    )
    if not (answers := answer_list(common[COMMON], text.min_answer_count, "verbatim" in common)):
        raise InputError(
            f"no answer occurs {text.min_answer_count} times in {len(common):,} questions. "
            "Lower text.min_answer_count in params.yaml, or use more images."
        )
    write_json(out / "words.json", words)
    write_json(out / "answers.json", answers)
    write_json(out / "labels.json", label_list(train) if parses else [])
    np.save(out / "vectors.npy", np.stack([known.get(word, zero) for word in words]))
