"""`ask`, `caption`, `ground` and `search`. Each gives a record per photograph and text."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from vlrepro.config.captions import Captions
from vlrepro.datasets.sheets import plain
from vlrepro.errors import InputError
from vlrepro.inference import attention
from vlrepro.inference.photographs import Where
from vlrepro.inference.session import Record, Session, Some, checked
from vlrepro.metrics.grounding import CORNERS
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.search import beam_search
from vlrepro.tasks import captioning, grounding, vqa
from vlrepro.tasks.pairs import Pairs
from vlrepro.tasks.vilbert_vqa import questions_of
from vlrepro.tasks.vqa_ensemble import mixed
from vlrepro.text.captions import decode
from vlrepro.text.trees import with_parses
from vlrepro.text.words import tokens_of
from vlrepro.training.task import Batch, Examples, moved

Photographs = Where | Iterable[Where]
ANSWERS_GIVEN = 5


def ask(
    run: Where,
    photographs: Photographs,
    questions: str | Sequence[str],
    *,
    pictures: Where | None = None,
    device: str = "auto",
    workspace: Where = ".",
) -> list[Record]:
    """Answer each question about each photograph."""
    texts = checked(questions, "question")
    session = Session("ask", run, device, workspace)
    asked, card = _parsed(session, texts), session.card
    in_pieces = isinstance(session.model, Vilbert)

    def answer(some: Some) -> Iterator[Record]:
        for number, tokens in enumerate(tokens_of(asked)):
            table = some.table.merge(asked.iloc[[number]], "cross")
            make = questions_of if in_pieces else vqa.Questions
            batches = [_whole(make(table, one, some.banks[0]), session) for one in session.cards]
            logits = list(map(vqa.logits, session.models, batches))
            weight = session.run.stamp.recipe.settings.get("weight", 1)
            chances, best = mixed(logits[0], logits[-1], weight).sort(descending=True, stable=True)
            if pictures:
                session.need_attention(batches[0].images)
                seen = attention.on_question(session.model, batches[0], card.words)
                session.need_attention(seen)
            unknown = [] if in_pieces else [word for word in tokens if word not in card.words]
            for row, file in enumerate(table.file):
                answers = [card.answers[one] for one in best[row, :ANSWERS_GIVEN].tolist()]
                record = {
                    "file": file,
                    "question": texts[number],
                    "answer": answers[0],
                    "scores": dict(zip(answers, chances[row].tolist(), strict=False)),
                    "unknown_words": unknown,
                }
                if pictures:
                    name = _numbered(file, number, texts)
                    drawn = session.draw(pictures, name, file, seen[row], answer=answers[0])
                    record["picture"] = drawn
                yield record

    return session.over(photographs, answer)


def caption(
    run: Where,
    photographs: Photographs,
    *,
    beam: int | None = None,
    pictures: Where | None = None,
    device: str = "auto",
    workspace: Where = ".",
) -> list[Record]:
    """Describe each photograph; by default, with the beam that the run was scored with."""
    if beam is not None and not 1 <= beam <= 100:
        raise InputError(f"a beam of {beam} is not possible. Use one from 1 to 100.")
    session = Session("caption", run, device, workspace)
    width = beam or session.run.scored_with("beam", Captions().beam)

    def describe(some: Some) -> Iterator[Record]:
        table = some.table.assign(tokens=pd.Series([[[]]] * len(some.table)))  # an empty caption
        batch = _whole(captioning.CaptionedImages(table, session.card, *some.banks), session)
        written = beam_search(*captioning.look(session.model, batch), width)
        if pictures:
            session.need_attention(batch.images)
            seen = attention.on_caption(session.model, batch, written)
        for row, file in enumerate(table.file):
            record = {"file": file, "caption": decode(written[row].tolist(), session.card.words)}
            if pictures:
                drawn = session.draw(pictures, file, file, seen[row], caption=record["caption"])
                record["picture"] = drawn
            yield record

    return session.over(photographs, describe)


def ground(
    run: Where,
    photographs: Photographs,
    expressions: str | Sequence[str],
    *,
    pictures: Where | None = None,
    device: str = "auto",
    workspace: Where = ".",
) -> list[Record]:
    """In each photograph, the detected box that each expression refers to."""
    texts = checked(expressions, "expression")
    session = Session("ground", run, device, workspace)

    def locate(some: Some) -> Iterator[Record]:
        assert some.banks[0]
        for number, text in enumerate(texts):
            table = some.table.assign(expression=text, **dict.fromkeys(CORNERS, 0.0))
            batch = _whole(grounding.Expressions(table, session.card, some.banks[0]), session)
            images, logits = batch.images, grounding.logits(session.model, batch)
            for row, file in enumerate(table.file):
                boxes, odds = images.boxes[row, images.mask[row]], logits[row, images.mask[row]]
                pixels = boxes[odds.argmax()] * images.sizes[row].repeat(2)
                record = {
                    "file": file,
                    "expression": text,
                    "box": [round(one, 1) for one in pixels.tolist()],
                    "score": odds.max().sigmoid().item(),
                }
                if pictures:
                    seen = attention.Attended(boxes.tolist(), odds.double().sigmoid().tolist(), [])
                    name = _numbered(file, number, texts)
                    record["picture"] = session.draw(pictures, name, file, seen, expression=text)
                yield record

    return session.over(photographs, locate)


def search(
    run: Where,
    photographs: Photographs,
    queries: str | Sequence[str],
    *,
    top: int = 10,
    pictures: Where | None = None,
    device: str = "auto",
    workspace: Where = ".",
) -> list[Record]:
    """For each query, the `top` photographs that it describes best, in order."""
    if top < 1:
        raise InputError(f"top is {top}. Ask for 1 photograph or more.")
    texts = list(dict.fromkeys(checked(queries, "query")))
    session = Session("search", run, device, workspace)
    model = session.model
    assert isinstance(model, Vilbert)

    def weigh(some: Some) -> Iterator[Record]:
        bank = some.banks[0]
        assert bank
        pairs = Pairs(some.table, texts, session.card, bank)
        images = moved(bank.gather(pairs.images), session.device)
        v, same = model.see(as_regions(images)), torch.zeros_like(images.sizes[:, 0]).long()
        for text, tokens in zip(texts, pairs.tokens.to(session.device), strict=True):
            t = model.read(as_text(tokens[None])).take(same)
            scores, seen = model.match(t, v).tolist(), None
            if pictures:
                words = tokens.expand(len(same), -1)
                seen = attention.on_pair(
                    model, partial(model.match, t, v), words, images, session.card.words
                )
            for row, file in enumerate(some.table.file):
                yield {
                    "file": file,
                    "query": text,
                    "score": scores[row],
                    "seen": seen and seen[row],
                }

    records, found = session.over(photographs, weigh), []
    for number, text in enumerate(texts):
        ranked = sorted((r for r in records if r.get("query") == text), key=lambda r: -r["score"])
        for rank, record in enumerate(ranked[:top], 1):
            seen, file = record.pop("seen"), record["file"]
            if pictures:
                name = _numbered(file, number, texts)
                record["picture"] = session.draw(pictures, name, file, seen, rank=str(rank))
            found.append(record | {"rank": rank})
    return found + [record for record in records if "error" in record]


def _parsed(session: Session, texts: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame({"question_id": range(len(texts)), "question": map(plain, texts)})
    table["answers"] = [[]] * len(texts)
    if not session.card.parser:
        return table
    from vlrepro.parsing.questions import parse_questions  # noqa: PLC0415 (Stanza takes seconds)

    (parses := session.members[0].maker_of("parses.0")).check_code()
    with tempfile.TemporaryDirectory() as name, redirect_stdout(sys.stderr):
        table.to_parquet(file := (out := Path(name)) / "asked")
        parse_questions(out, [file], parses.maker_of("parser").folder, 0, 1, 1000, session.machine)
        return with_parses(table, [out])


def _whole(examples: Examples[Batch], session: Session) -> Batch:
    return moved(examples.batch(torch.arange(len(examples), device=examples.home)), session.device)


def _numbered(file: str, number: int, texts: Sequence[str]) -> str:
    return f"{file}.{number + 1}" if texts[1:] else file
