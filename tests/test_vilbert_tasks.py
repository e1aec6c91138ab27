"""ViLBERT's batches, losses and metrics, against slow and obvious versions."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from vlrepro.config.machine import Spread
from vlrepro.config.models import VilbertConfig
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.metrics import retrieval as recall
from vlrepro.metrics.grounding import CORNERS, accuracy, overlap
from vlrepro.metrics.vcr import accuracies
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.tasks import grounding, pretraining, retrieval, vcr
from vlrepro.tasks.transfer_score import score_grounding
from vlrepro.text.wordpiece import MARKS, encode
from vlrepro.training.checkpoint import Card
from vlrepro.training.loop import Trainer
from vlrepro.training.optimiser import ramp
from vlrepro.training.step import Stepper
from vlrepro.training.task import moved

CPU = torch.device("cpu")
WORDS = [*MARKS, *"abcdefg"]
MASK, SEP = WORDS.index("[MASK]"), WORDS.index("[SEP]")
SHAPE = {"width": 8, "heads": 2, "ff_width": 8, "joint_width": 8, "joint_heads": 2, "depth": 2}
CONFIG = VilbertConfig(dropout=0.0, initial_sd=0.5, **SHAPE)
SIZES = Sizes(len(WORDS), 8, 0, 6, classes=3)._replace(
    text_layers=3, text_heads=2, text_ff_width=8, positions=40
)
IMAGES = range(10, 17)


@pytest.fixture
def bank(tmp_path):
    random = np.random.default_rng(0)

    def image(id_):
        count = 1 + id_ % 4
        boxes = np.sort(random.random((count, 2, 2)), 1).reshape(count, 4)
        classes = random.dirichlet(np.ones(3), count)
        return StoredImage(id_, (9, 9), random.normal(size=(count, 6)), boxes, classes)

    write_shard(tmp_path / "shard.h5", map(image, reversed(IMAGES)), {"extractor": "test"})
    return FeatureBank(FeatureStore([tmp_path / "shard.h5"]), CPU, with_classes=True)


@pytest.fixture
def card():
    return Card(task="any", model=CONFIG, sizes=SIZES, words=WORDS, features={"extractor": "test"})


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Vilbert(CONFIG, SIZES).eval()


def captions():
    """Each image's captions have its own letter alone."""
    raw = [[" ".join(letter * n) for n in (9, 2, 5)] for letter in "abcdefg"]
    return pd.DataFrame({"image_id": IMAGES, "raw": raw})


def corpus_task(card, bank):
    table = captions().explode("raw").rename(columns={"raw": "caption"})
    corpus = pretraining.Corpus(table, card, bank)
    task = pretraining.Pretraining(corpus, pretraining.Corpus(table, card, bank), 0, 8)
    task.begin(0)
    return task


def retrieval_task(card, bank):
    train, val = (
        retrieval.Options(captions(), card, bank, neighbours=2, device=CPU) for _ in range(2)
    )
    task = retrieval.Retrieval(train, val, 0, 8)
    task.begin(0)
    return task


def vcr_task(card, bank):
    row = {"question": "a b", "answers": list("cdef"), "rationales": ["g", "g g", "a", "b"]}
    rows = [
        row | {"annot_id": str(n), "image_id": n, "answer_label": n % 4, "rationale_label": n % 3}
        for n in IMAGES
    ]
    split = vcr.Choices(pd.DataFrame(rows), card, bank)
    return vcr.Vcr(split, split, 3)


def grounding_task(card, bank):
    rows = [(n, n, "a b", *bank.store.image(n).boxes[-1].tolist()) for n in IMAGES]
    table = pd.DataFrame(rows, columns=["sent_id", "image_id", "expression", *CORNERS])
    split = grounding.Expressions(table, card, bank)
    return grounding.Grounding(split, split, 3)


TASKS = [corpus_task, retrieval_task, vcr_task, grounding_task]


def states(model, bank, text, image_id):
    """One pair, by the plainest route."""
    stored = bank.store.image(image_id)
    parts = (stored.features, stored.boxes, np.ones(len(stored.boxes), bool), np.ones(2))
    image = as_regions(Images(*(torch.from_numpy(part)[None] for part in parts)))
    words = as_text(torch.from_numpy(encode([text], WORDS, 36)), SEP)
    return model.join(model.read(words), model.see(image))


def test_the_masking_rates_are_the_papers():
    random = torch.Generator().manual_seed(0)
    text = as_text(torch.tensor([[2, *20 * [7], 3, 0, 0], [2, *22 * [7], 3]]).repeat(10_000, 1))
    masked, chosen = pretraining.mask_words(text, MASK, 10**6, random)
    assert not chosen[text.tokens != 7].any()
    assert torch.equal(masked.tokens[~chosen], text.tokens[~chosen])
    assert chosen[text.tokens == 7].float().mean() == pytest.approx(0.15, abs=0.002)
    hidden, same = ((masked.tokens[chosen] == one).float().mean() for one in (MASK, 7))
    assert [hidden, 1 - hidden - same, same] == pytest.approx([0.8, 0.1, 0.1], abs=0.005)

    mask = (torch.arange(40) < 36).expand(10_000, -1)
    hidden, chosen = pretraining.mask_regions(mask, random)
    assert not (chosen & ~mask).any()
    assert not (hidden & ~chosen).any()
    assert chosen[mask].float().mean() == pytest.approx(0.15, abs=0.002)
    assert hidden[chosen].float().mean() == pytest.approx(0.9, abs=0.005)


def test_half_the_captions_are_swapped_and_never_for_the_images_own(card, bank, monkeypatch):
    monkeypatch.setattr(pretraining, "CHOSEN", 1e-12)
    task, rows = corpus_task(card, bank), torch.arange(20)
    swapped = set()
    for epoch in range(30):
        task.begin(epoch)
        batch = task.train.batch(rows)
        own = batch.text.tokens[:, 1] == task.train.tokens[rows, 1]
        assert own.tolist() == 10 * [True] + 10 * [False]
        swapped.add(int(batch.text.tokens[-1, 1]))
    assert len(swapped) == len(IMAGES) - 1


def test_the_three_losses_equal_those_of_heads_run_on_every_position(card, bank, model):
    task = corpus_task(card, bank)
    rows = torch.arange(21).repeat(3)
    loss = task.loss(model, task.train.batch(rows, seed=1))

    random, images = torch.Generator().manual_seed(1), bank.gather(task.train.images[rows])
    text = as_text(task.train.tokens[torch.cat([rows[:32], task.train.others[rows[32:]]])])
    masked, words = pretraining.mask_words(text, MASK, len(WORDS), random)
    hidden, regions = pretraining.mask_regions(images.mask, random)
    images.features[hidden] = 0
    t, v = model.join(model.read(masked), model.see(as_regions(images)))
    on_words, on_regions = [], []
    for row in range(32):
        guesses = model.bert.word_logits(t[row]).log_softmax(-1)
        on_words += [-guesses[at, text.tokens[row, at]] for at in words[row].nonzero()[:, 0]]
        guesses = model.classify(v[row]).softmax(-1)
        for at in regions[row].nonzero()[:, 0]:
            truth = torch.from_numpy(bank.store.image(10 + row % 21 // 3).classes[at]).float()
            on_regions.append((truth * (truth / guesses[at + 1]).log()).sum())
    labels = torch.tensor(32 * [0] + 31 * [1])
    expected = sum(on_words) / len(on_words) + sum(on_regions) / len(on_regions)
    torch.testing.assert_close(
        loss, expected + F.cross_entropy(model.alignment(model.pool(t, v)), labels)
    )


def test_a_batch_with_nothing_masked_gives_a_finite_loss(card, bank, model, monkeypatch):
    monkeypatch.setattr(pretraining, "CHOSEN", 1e-12)
    task = corpus_task(card, bank)
    *_, on_words, on_regions = pretraining.measure(model, task.train.batch(torch.arange(4)))
    assert on_words == on_regions == 0
    (loss := task.loss(model, task.train.batch(torch.arange(1)))).backward()
    assert loss.isfinite()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@pytest.mark.parametrize("rate", [0, 0.15])
def test_a_fixed_number_of_places_gives_the_same_mean(rate):
    class Elsewhere(torch.Tensor):
        is_cpu = False

    torch.manual_seed(0)
    chosen, values = torch.rand(64, 36) < rate, torch.randn(64, 36)
    weights = chosen / chosen.sum().clamp(min=1)
    at = pretraining.places(weights.as_subclass(Elsewhere))
    assert chosen.sum() < len(at[0]) < chosen.numel() / 4
    expected = values[chosen].mean().nan_to_num().item()
    assert (weights[at] * values[at]).sum().item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("make", TASKS)
def test_no_loss_reads_a_value_from_the_device(card, bank, model, make):
    """A meta tensor has no values, so reading one would raise."""
    task, meta = make(card, bank), torch.device("meta")
    loss = task.loss(model.to(meta).train(), moved(task.train.batch(torch.arange(5)), meta))
    (loss := getattr(loss, "value", loss)).backward()
    assert (loss.shape, loss.device) == ((), meta)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("make", TASKS)
def test_a_resumed_run_ends_as_an_unbroken_one(card, bank, tmp_path, make, precision):
    class Killed(Exception):
        pass

    def kill(_history):
        raise Killed

    def trained(state, on_point=lambda _history: None):
        torch.manual_seed(0)
        model = Vilbert(CONFIG, SIZES)
        config = Training(epochs=2, batch_size=6, rate=0.01, precision=precision)
        config = config.model_copy(update={"rate_factors": {"bert": 0.1}, "ramp_down": True})
        Trainer(model, make(card, bank), config, 0, tmp_path / state).fit("", on_point)
        return model.state_dict()

    with pytest.raises(Killed):
        trained("broken", kill)
    torch.testing.assert_close(trained("broken"), trained("whole"), atol=0, rtol=0)


@pytest.mark.parametrize("at_once", [1, 2, 4])
@pytest.mark.parametrize("make", TASKS)
def test_a_batch_in_parts_has_the_gradient_of_the_whole(card, bank, model, make, at_once):
    def gradient(at_once):
        config = Training(epochs=1, batch_size=9, rate=1)
        stepper = Stepper(model, make(card, bank), config, Spread(at_once=at_once))
        loss = stepper.gradient(stepper.share(3, torch.tensor([6, 0, 3, 5, 1, 2, 4])))
        return loss, {name: weight.grad for name, weight in model.named_parameters()}

    torch.testing.assert_close(gradient(at_once), gradient(None), atol=1e-4, rtol=1e-3)


def test_berts_weights_move_at_their_own_rate(card, bank, model, tmp_path):
    before = {name: value.clone() for name, value in model.state_dict().items()}
    config = Training(epochs=1, rate=0.01, rate_factors={"bert": 0.1})
    Trainer(model, vcr_task(card, bank), config, 0, tmp_path / "state").fit("", lambda _: None)
    moves = {k: (v - before[k]).abs().max().item() for k, v in model.state_dict().items()}
    # Adam's first step is the rate itself.
    assert moves["bert.layers.0.widen.weight"] == pytest.approx(0.001, rel=0.01)
    assert moves["vision.0.widen.weight"] == pytest.approx(0.01, rel=0.01)


def test_the_rate_climbs_for_a_tenth_and_then_falls_in_a_line():
    config = Training(epochs=1, rate=1.0, ramp_share=0.1, ramp_down=True)
    factors = [ramp(config, step, 100) for step in (0, 5, 10, 55, 99)]
    assert factors == pytest.approx([0, 0.5, 1, 0.5, 1 / 90])


@pytest.mark.parametrize(("pairs", "images"), [(1, 1), (12, 3), (128, 128)])
def test_the_gallerys_scores_are_those_of_each_pair_alone(
    card, bank, model, monkeypatch, pairs, images
):
    monkeypatch.setattr(retrieval, "PAIRS_AT_ONCE", {"cpu": pairs})
    monkeypatch.setattr(retrieval, "IMAGES_AT_ONCE", images)
    split, rows = retrieval.Gallery(captions(), card, bank), []
    for part in (model.bert.layers[0], model.regions):
        part.register_forward_hook(lambda _module, _given, out: rows.append(len(out)))
    scores = retrieval.score_gallery(model, split)
    assert sum(rows) == len(split) + len(IMAGES)
    expected = [
        [
            model.alignment(model.pool(*states(model, bank, text, id_))).softmax(-1)[0, 0].item()
            for id_ in IMAGES
        ]
        for text in split.table.caption
    ]
    torch.testing.assert_close(scores.sigmoid(), torch.tensor(expected), atol=1e-4, rtol=0)


def test_retrievals_options_are_the_pair_and_three_kinds_of_negative(card, bank, model):
    task = retrieval_task(card, bank)
    split, ids = task.train, bank.store.image_ids
    means = {n: bank.store.image(n).features.astype(float).mean(0) for n in IMAGES}
    scores = retrieval.logits(model, split.batch(torch.arange(len(split))))
    for row, (own, text) in enumerate(split.table.itertuples(index=False)):
        true, any_other, hard = ids[split.shown[:, row]]
        stranger, its_text = split.table.iloc[int(split.other_captions[row])]
        assert true == own not in (any_other, stranger)
        assert hard in sorted(IMAGES, key=lambda n: np.linalg.norm(means[n] - means[own]))[1:3]
        options = [(text, own), (its_text, own), (text, any_other), (text, hard)]
        both = torch.cat([model.alignment(model.pool(*states(model, bank, *o))) for o in options])
        torch.testing.assert_close(scores[row], both[:, 0] - both[:, 1], atol=1e-3, rtol=0)


@given(st.integers(0, 999))
def test_ranks_are_those_of_a_sort_with_ties_lost(seed):
    random = np.random.default_rng(seed)
    scores, owners = random.integers(6, size=(9, 12)).astype(float), random.integers(12, size=9)
    expected = [
        sorted(range(12), key=lambda n: (-row[n], n == own)).index(own) + 1
        for row, own in zip(scores, owners, strict=True)
    ]
    assert recall.ranks(scores, owners).tolist() == expected


def test_recall_and_its_chance():
    assert recall.recalls(np.array([1, 5, 6, 11])) == {"r@1": 25, "r@5": 50, "r@10": 75}
    assert recall.recalls(recall.ranks(np.full((2, 20), np.nan), np.arange(2)))["r@10"] == 0
    assert recall.chance(234)["r@10"] == pytest.approx(4.27, abs=0.01)
    assert recall.chance(8) == pytest.approx(recall.recalls(np.arange(1, 9)))


def test_vcr_gives_each_rationale_the_true_answer(card, bank, model):
    split = vcr_task(card, bank).train
    scores = vcr.logits(model, split.batch(torch.arange(len(split))), SEP)
    for ours, row in zip(scores, split.table.itertuples(), strict=True):
        pairs = [("a b", answer) for answer in row.answers]
        pairs += [(f"a b {row.answers[row.answer_label]}", one) for one in row.rationales]
        each = [model.choose(model.pool(*states(model, bank, p, row.image_id))) for p in pairs]
        torch.testing.assert_close(ours, torch.cat(each).view(2, 4), atol=1e-3, rtol=0)


def test_q_ar_needs_both_right():
    truth = pd.DataFrame({"annot_id": list("abcd"), "answer_label": 0, "rationale_label": 1})
    given = truth.assign(answer_label=[0, 0, 0, 1], rationale_label=[1, 0, 0, 1])[::-1]
    assert accuracies(given, truth) == {"q_a": 75, "qa_r": 50, "q_ar": 25}


def test_overlap_is_torchvisions_and_a_half_is_enough():
    torch.manual_seed(0)
    boxes = torch.rand(50, 2, 2).sort(1).values.flatten(1)
    torch.testing.assert_close(overlap(boxes[:, None], boxes[None]), box_iou(boxes, boxes))
    truth = pd.DataFrame([(n, 0.1, 0, 0.7, 1) for n in range(4)], columns=["sent_id", *CORNERS])
    assert accuracy(truth.assign(x2=np.float32([0.4, 0.399, 0.1, 0.7])), truth) == 50


def test_groundings_loss_predictions_and_chance(card, bank, model, tmp_path):
    task = grounding_task(card, bank)
    losses, best, chance = [], [], []
    for id_ in IMAGES:
        boxes = torch.from_numpy(bank.store.image(id_).boxes)
        ious = box_iou(boxes, boxes[-1:])[:, 0]
        p = model.locate(states(model, bank, "a b", id_)[1])[0, 1:, 0].sigmoid()
        losses.append(F.binary_cross_entropy(p, ious.where(ious >= 0.5, 0), reduction="sum"))
        best.append(ious[p.argmax()] >= 0.5)
        chance.append((ious >= 0.5).float().mean())
    loss = task.loss(model, task.train.batch(torch.arange(7))).value
    torch.testing.assert_close(loss, sum(losses) / 7, atol=1e-3, rtol=0)

    for split in ("val", "testA", "testB"):
        task.val.table.to_parquet(tmp_path / f"{split}.parquet")
    grounding.predict(model, task.val, 3).to_json(tmp_path / "given.json", orient="records")
    score_grounding(tmp_path, tmp_path / "given.json", tmp_path, [tmp_path / "shard.h5"])
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    found = [metrics[f"{kind}testB/accuracy"] for kind in ("", "chance/", "ceiling/")]
    assert found == pytest.approx([100 * np.mean(best), 100 * np.mean(chance), 100], abs=1e-3)
