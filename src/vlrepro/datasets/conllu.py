"""Treebanks in the CoNLL-U format of Universal Dependencies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vlrepro.datasets.archives import Archive
from vlrepro.errors import InputError, some
from vlrepro.files import decode_text, read_text

MAX_BYTES = 2**30
COLUMNS = 10


class Word(NamedTuple):
    form: str
    lemma: str
    tag: str
    head: int  # counted from 1; 0 is the root
    label: str  # without its subtype


class Token(NamedTuple):
    """A piece of the written text. French "du" is one token of two words, "de" and "le"."""

    form: str
    space_after: bool
    words: tuple[Word, ...]


Sentence = tuple[Token, ...]


def words_of(sentence: Sentence) -> list[Word]:
    return [word for token in sentence for word in token.words]


def text_of(sentence: Sentence) -> str:
    return "".join(token.form + " " * token.space_after for token in sentence).strip()


def read_treebank(treebank: Path, patterns: Sequence[str]) -> list[Sentence]:
    """The sentences of the files, in a folder or a zip archive, whose names match."""
    archive = None if treebank.is_dir() else Archive(treebank)
    found = (path.relative_to(treebank).as_posix() for path in treebank.rglob("*"))
    names = sorted(archive.zip.namelist() if archive else found)
    sentences: list[Sentence] = []
    for name in names:
        base = PurePosixPath(name).name.lower()
        if base.startswith(".") or not any(fnmatchcase(base, one.lower()) for one in patterns):
            continue
        if archive:
            place = archive.name_of(name)
            sentences += parse(decode_text(archive.read(name, MAX_BYTES), place), place)
        else:
            sentences += parse(read_text(treebank / name, MAX_BYTES), treebank / name)
    if not sentences:
        raise InputError(
            f"{treebank} has no sentence in files named {' or '.join(patterns)}; it holds "
            f"{some(names)}. Correct the parser's `train` and `test` in params.yaml."
        )
    return sentences


def parse(text: str, name: object) -> Iterator[Sentence]:
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], 1):
        if line.strip() and not line.startswith("#"):
            rows.append((number, [field.strip() for field in line.strip().split("\t")]))
        elif not line.strip() and rows:
            yield _sentence(rows, name)
            rows = []


def _sentence(rows: Sequence[tuple[int, list[str]]], name: object) -> Sentence:
    def refuse(number: int, problem: str) -> InputError:
        return InputError(f"{name}, line {number}: {problem}. Correct the treebank there.")

    words: list[Word] = []
    spans: list[tuple[str, bool, int, int]] = []  # each token's form, space, first and last word
    for number, fields in rows:
        if len(fields) != COLUMNS or not all(fields):
            raise refuse(number, f"expected {COLUMNS} filled columns with tabs between them")
        id_, form, lemma, tag, _, _, head, label, _, misc = fields
        space_after, place = "SpaceAfter=No" not in misc.split("|"), len(words) + 1
        if re.fullmatch(r"\d+\.\d+", id_):  # an empty node, which is not in the tree
            continue
        if span := re.fullmatch(rf"{place}-(\d{{1,6}})", id_):
            spans.append((form, space_after, place, int(span[1])))
            continue
        if id_ != str(place):
            raise refuse(number, f"expected word {place}, or an empty line before a new sentence")
        if not re.fullmatch(r"\d{1,6}", head) or "_" in (tag, label):
            raise refuse(number, "a word needs its UPOS, its HEAD and its DEPREL")
        lemma = form if lemma == "_" else lemma
        words.append(Word(form, lemma, tag, int(head), label.partition(":")[0].lower()))
        if not spans or spans[-1][3] < place:
            spans.append((form, space_after, place, place))
    if not is_tree([word.head for word in words]):
        raise refuse(rows[0][0], "the heads of this sentence do not form one tree")

    tokens = []
    for form, space_after, first, last in spans:
        parts = tuple(words[first - 1 : last])
        if "".join(word.form for word in parts) == form:
            # "don't" is "do" and "n't": a tokeniser can learn such cuts, for unseen words too.
            tokens += [Token(word.form, False, (word,)) for word in parts[:-1]]
            tokens.append(Token(parts[-1].form, space_after, parts[-1:]))
        else:
            tokens.append(Token(form, space_after, parts))
    return tuple(tokens)


def is_tree(heads: Sequence[int]) -> bool:
    reached, frontier = 0, {0}
    while frontier := {word for word, head in enumerate(heads, 1) if head in frontier}:
        reached += len(frontier)
    return reached == len(heads) and heads.count(0) == 1


def serialise(sentences: Iterable[Sentence]) -> str:
    lines = []
    for sentence in sentences:
        lines.append(f"# text = {text_of(sentence)}")
        place = 1
        for token in sentence:
            misc = "_" if token.space_after else "SpaceAfter=No"
            if len(token.words) > 1:
                span = f"{place}-{place + len(token.words) - 1}"
                lines.append("\t".join([span, token.form, *"_" * 7, misc]))
                misc = "_"
            for form, lemma, tag, head, label in token.words:
                lines.append(f"{place}\t{form}\t{lemma}\t{tag}\t_\t_\t{head}\t{label}\t_\t{misc}")
                place += 1
        lines.append("")
    return "\n".join(lines) + "\n"
