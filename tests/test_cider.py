"""The reward, against pycocoevalcap given the same tokens and document frequencies."""

from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider_scorer import CiderScorer

from vlrepro.files import read_json
from vlrepro.metrics.cider import CiderD
from vlrepro.text.captions import encode
from vlrepro.text.words import padded

CPU = torch.device("cpu")


def official(references, candidates):
    """Scores of one candidate per image. The library takes its frequencies from all of them."""
    scorer = CiderScorer()
    for candidate, captions in zip(candidates, references, strict=True):
        scorer += (" ".join(map(str, candidate)), [" ".join(map(str, one)) for one in captions])
    return scorer.compute_score()[1].tolist()


def captions(words, shortest):
    return st.lists(st.integers(1, words), min_size=shortest, max_size=9)


@given(st.data(), st.integers(2, 6), st.integers(1, 3))
def test_few_words_so_that_ngrams_repeat(data, images, each):
    def draw(part, count):
        return data.draw(st.lists(part, min_size=count, max_size=count))

    references = draw(st.lists(captions(4, 1), min_size=1, max_size=4), images)
    candidates = [draw(captions(5, 0), images) for _ in range(each)]  # word 5 is in no reference
    flat = torch.from_numpy(padded([one for column in candidates for one in column]))
    batch = flat.view(each, images, -1).transpose(0, 1)
    ours = CiderD(references, CPU)(torch.arange(images), batch)
    for column, scores in zip(candidates, ours.T.tolist(), strict=True):
        assert scores == pytest.approx(official(references, column), abs=1e-9)


def test_case_20_real_captions_in_any_batch(shared):
    folder = shared / "oracles/captions"
    said = {
        p["image_id"]: [p["caption"].split()]
        for p in read_json(folder / "predictions.json", list)[:500]
    }
    truth = {id_: [] for id_ in said}
    for item in read_json(folder / "references.json", dict)["annotations"]:
        truth.get(item["image_id"], []).append(item["caption"].rstrip(". ").split())
    both = encode([*truth.values(), *said.values()], ["PADDING"])
    references, candidates = both[:500], [one for (one,) in both[500:]]
    expected = official(references, candidates)
    assert sum(expected) > 500

    reward, words = CiderD(references, CPU), torch.from_numpy(padded(candidates))[:, None]
    for size in (1, 20):
        rows = Random(size).sample(range(500), size)
        scores = reward(torch.tensor(rows), words[rows]).flatten().tolist()
        assert scores == pytest.approx([expected[row] for row in rows], abs=1e-9)
    assert reward(torch.arange(500), words).flatten().tolist() == pytest.approx(expected, abs=1e-9)
