"""VQA accuracy, equal to the official script as of March 2021 (GT-Vision-Lab/VQA, a013f00).

The script's oddities are kept, and marked, because published numbers include them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
THOUSANDS = re.compile(r"\d,\d", re.ASCII)
FULL_STOP = re.compile(r"\.(?!\d)", re.ASCII)
FULL_STOPS_REMOVED = 32  # the script passes re.UNICODE where a count belongs
ARTICLES = {"a", "an", "the"}
NUMBERS = "zero one two three four five six seven eight nine ten"
CONTRACTIONS = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't
    hadn't've hasn't haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am
    might've mightn't mightn't've must've mustn't needn't not've o'clock oughtn't shan't she'd've
    should've shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've
    someone'll someone's something'd something'd've something'll that's there'd there'd've
    there're there's they'd they'd've they'll they're they've wasn't we'd've we've weren't what'll
    what're what's what've when's where'd where's where've who'd who'd've who'll who's who've
    why'll why're why's won't would've wouldn't wouldn't've y'all y'all'd've y'all'll you'd
    you'd've you'll you're you've
"""
SPELLINGS = {
    "none": "0",
    **{word: str(value) for value, word in enumerate(NUMBERS.split())},
    **{
        word[:at] + word[at + 1 :]: word
        for word in CONTRACTIONS.split()
        for at, letter in enumerate(word)
        if letter == "'"
    },
    "somebody'd": "somebodyd",  # the script has this one backwards
}


class Reference(NamedTuple):
    question_id: int
    question_type: str
    answer_type: str
    answers: Sequence[str]
    verbatim: bool = False  # in a user's data, any of the answers is right, and nothing else


class Scores(TypedDict):
    """Percentages, rounded to two decimals, under the script's own names."""

    overall: float
    perAnswerType: dict[str, float]
    perQuestionType: dict[str, float]
    perQuestion: dict[str, float]


def references(table: Any) -> list[Reference]:
    """From a table that has a column for each field of `Reference`."""
    return list(
        map(Reference, *(table[field].tolist() for field in Reference._fields if field in table))
    )


def tidy(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=2**18)
def normalise(answer: str) -> str:
    text = answer = tidy(answer)
    has_thousands = THOUSANDS.search(answer)
    for mark in PUNCTUATION:
        if mark in answer:
            deleted = has_thousands or f"{mark} " in answer or f" {mark}" in answer
            text = text.replace(mark, "" if deleted else " ")
    words = FULL_STOP.sub("", text, count=FULL_STOPS_REMOVED).lower().split()
    return " ".join(SPELLINGS.get(word, word) for word in words if word not in ARTICLES)


def accuracy(prediction: str, answers: Sequence[str]) -> float:
    """min(matches / 3, 1), averaged over the ways of leaving one annotator out."""
    # The script does not normalise where all annotators agree: "Yes" misses ten "yes".
    clean = tidy if len(set(map(tidy, set(answers)))) == 1 else normalise
    predicted = clean(prediction)
    agrees = [answer == predicted for answer in map(clean, answers)]
    matches = sum(agrees)
    return _mean([min(1.0, (matches - left_out) / 3) for left_out in agrees]) if matches else 0.0


def score(predictions: Mapping[int, str], references: Iterable[Reference]) -> Scores:
    by_question: dict[str, float] = {}
    by_answer_type: dict[str, list[float]] = defaultdict(list)
    by_question_type: dict[str, list[float]] = defaultdict(list)
    for reference in references:
        said, answers = predictions[reference.question_id], reference.answers
        value = float(said in answers) if reference.verbatim else accuracy(said, answers)
        by_question[str(reference.question_id)] = value
        by_answer_type[reference.answer_type].append(value)
        by_question_type[reference.question_type].append(value)
    return Scores(
        overall=_percent(list(by_question.values())),
        perAnswerType={kind: _percent(values) for kind, values in by_answer_type.items()},
        perQuestionType={kind: _percent(values) for kind, values in by_question_type.items()},
        perQuestion={question: _percent([value]) for question, value in by_question.items()},
    )


def headline(scores: Scores) -> dict[str, float]:
    """The columns of the papers' tables, under the metric names of results.csv."""
    by_type = sorted(scores["perAnswerType"].items())
    return {"accuracy": scores["overall"]} | {
        f"accuracy_{kind.replace('/', '_')}": value for kind, value in by_type
    }


def _mean(values: Sequence[float], scale: int = 1) -> float:
    total = 0.0
    for value in values:  # not sum(), which rounds differently from Python 3.12 on
        total += value
    return scale * total / len(values)


def _percent(values: Sequence[float]) -> float:
    # The script is Python 2, whose round() sends exact ties such as 3.125 upwards.
    exact = Decimal(_mean(values, scale=100))
    return float(exact.quantize(Decimal("0.01"), ROUND_HALF_UP))
