"""The job that parses one shard of the distinct questions."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from stanza import Document

from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.errors import InputError
from vlrepro.parsing.parser import FILE, load
from vlrepro.progress import Progress
from vlrepro.text.trees import SHARD, parsed_text


def parse_questions(
    out: Path,
    tables: Sequence[Path],
    parser: Path,
    shard: int,
    shards: int,
    batch_size: int,
    machine: Machine,
) -> None:
    """Write each question's words, their heads counted from 1, and their labels."""
    table = pd.concat(pd.read_parquet(one, columns=["question_id", "question"]) for one in tables)
    ids = dict(zip(map(parsed_text, table.question), table.question_id, strict=True))
    texts = sorted(ids)[shard::shards]
    if "" in texts:
        raise InputError(f"question {ids['']} has no visible text. Give it words, or remove it.")

    # Without this, a question of two sentences would give two trees.
    pipeline = load(parser, claim(machine), tokenize_no_ssplit=True)
    progress, rows = Progress(f"shard {shard}", len(texts), "questions"), []
    for start in range(0, len(texts), batch_size):
        batch = texts[start : start + batch_size]
        documents = pipeline.bulk_process([Document([], text=text) for text in batch])
        for text, document in zip(batch, documents, strict=True):
            (sentence,) = document.sentences
            words = sentence.words
            labels = [word.deprel.partition(":")[0] for word in words]
            rows.append(
                (text, [word.text for word in words], [word.head for word in words], labels)
            )
        progress.advance(len(batch))
    pd.DataFrame(rows, columns=["text", "tokens", "heads", "labels"]).to_parquet(out / SHARD)
    shutil.copyfile(parser / FILE, out / FILE)
