"""Gold parses of the demo's questions, for Stanza to train a parser on."""

import re
from collections.abc import Iterable
from random import Random

from vlrepro.datasets.conllu import Sentence, Token, Word, serialise

HELD_OUT = 0.2
# A kind of question, and each of its words' tag, head and label.
TREES = {
    r"What color is the \w+": "DET 2 det, NOUN 0 root, AUX 2 cop, DET 5 det, NOUN 2 nsubj",
    r"What shape is the \w+ object": (
        "DET 2 det, NOUN 0 root, AUX 2 cop, DET 6 det, ADJ 6 amod, NOUN 2 nsubj"
    ),
    r"How many \w+ are there": "ADV 2 advmod, ADJ 3 amod, NOUN 4 nsubj, VERB 0 root, PRON 4 expl",
    r"How many \w+ objects are there": (
        "ADV 2 advmod, ADJ 4 amod, ADJ 4 amod, NOUN 5 nsubj, VERB 0 root, PRON 5 expl"
    ),
    r"Is there a \w+ \w+": "VERB 0 root, PRON 1 expl, DET 5 det, ADJ 5 amod, NOUN 1 nsubj",
    r"Which color is nearest the \w+": (
        "DET 2 det, NOUN 4 nsubj, AUX 4 cop, ADJ 0 root, DET 6 det, NOUN 4 obl"
    ),
    r"Is the \w+ object (above|below) the \w+ object": (
        "AUX 8 cop, DET 4 det, ADJ 4 amod, NOUN 8 nsubj, ADP 8 case, DET 8 det, ADJ 8 amod, "
        "NOUN 0 root"
    ),
    r"Is the \w+ object (left|right) of the \w+ object": (
        "AUX 5 cop, DET 4 det, ADJ 4 amod, NOUN 5 nsubj, ADV 0 root, ADP 9 case, DET 9 det, "
        "ADJ 9 amod, NOUN 5 obl"
    ),
}


def gold_parse(question: str) -> Sentence:
    text = question.removesuffix("?")
    (tree,) = (tree for kind, tree in TREES.items() if re.fullmatch(kind, text))
    rows = zip(text.split(), map(str.split, tree.split(", ")), strict=True)
    words = [Word(form, form.lower(), tag, int(head), label) for form, (tag, head, label) in rows]
    root = next(place for place, word in enumerate(words, 1) if word.head == 0)
    words.append(Word("?", "?", "PUNCT", root, "punct"))
    return tuple(Token(w.form, place != len(words) - 1, (w,)) for place, w in enumerate(words, 1))


def treebank_files(questions: Iterable[str], seed: int) -> list[tuple[str, bytes]]:
    sentences = [gold_parse(question) for question in sorted(set(questions))]
    Random(f"treebank {seed}").shuffle(sentences)
    cut = max(1, round(HELD_OUT * len(sentences)))
    parts = {"train": sentences[cut:], "test": sentences[:cut]}
    return [(f"en_demo-ud-{name}.conllu", serialise(part).encode()) for name, part in parts.items()]
