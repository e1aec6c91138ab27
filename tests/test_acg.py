"""ACG's encoder, the decoder and its searches, and the two losses."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.config.models import AcgConfig
from vlrepro.config.training import Training
from vlrepro.errors import InputError
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.models.acg import Acg
from vlrepro.nn.decoder import Cache, Memory, shifted
from vlrepro.nn.inputs import CAPTION_MARKS, END, PADDING, UNKNOWN, Images, Sizes
from vlrepro.nn.search import beam_search, draw, sample, sayable
from vlrepro.tasks.caption_run import make_card
from vlrepro.tasks.captioning import CaptionedImages, CrossEntropy, SelfCriticism, look
from vlrepro.training.checkpoint import build_model
from vlrepro.training.precision import InBfloat16
from vlrepro.training.task import each

CPU = torch.device("cpu")
SMALL = {"width": 8, "heads": 2, "ff_width": 12, "encoder_layers": 2, "decoder_layers": 2}
COUNTS = [5, 1, 3, 4]
TRAINING = Training(epochs=1, rate=1.0)


def toy(seed=0, words=8, **settings):
    """A model with sharp opinions, and a padded batch."""
    torch.manual_seed(seed)
    model = Acg(AcgConfig(**SMALL, **settings), Sizes(words, feature_width=6, commonsense_width=3))
    for weight in model.parameters():
        nn.init.normal_(weight, std=0.6)
    mask = torch.arange(5) < torch.tensor(COUNTS)[:, None]
    images = Images(torch.randn(4, 5, 6).double(), torch.rand(4, 5, 4), mask, torch.ones(4, 2))
    return model.double().eval(), images, torch.randn(4, 5, 3).double()


def torch_attention(ours):
    theirs = nn.MultiheadAttention(8, 2, batch_first=True).double()
    query, key_value = ours.project.query, ours.project.key_value
    theirs.in_proj_weight.data = torch.cat([query.weight, key_value.weight])
    theirs.in_proj_bias.data = torch.cat([query.bias, key_value.bias])
    theirs.out_proj = ours.merge
    return theirs


def literal(model, fusion, gate, regions, commonsense, words):
    """One image and one caption, by the equations and torch's own Transformer layer."""
    v = model.project_v(regions)
    for number, layer in enumerate(model.encoder):
        c = model.project_c(commonsense) if fusion != "none" else None
        if fusion == "gate":
            g_v, g_c = layer.fuse.of_v(v), layer.fuse.of_c(c)
            f = torch.sigmoid(layer.fuse.of_both(torch.hstack([g_v, g_c])))
            v = v + (f * (g_v + g_c) if gate == "shared" else f * g_v + (1 - f) * g_c)
        elif (fusion, number) in [("once", 0), ("every-layer", 0), ("every-layer", 1)]:
            v = layer.fuse.project(torch.hstack([v, c]))
        v = layer.norm(v + torch_attention(layer.attend)(v, v, v)[0])
    waves = [
        [(np.cos if i % 2 else np.sin)(place / 10000 ** (i // 2 * 2 / 8)) for i in range(8)]
        for place in range(len(words))
    ]
    t = model.decoder.embedding(words) * 8**0.5 + torch.tensor(waves)
    for ours in model.decoder.layers:
        layer = nn.TransformerDecoderLayer(8, 2, 12, dropout=0)
        layer.self_attn, layer.multihead_attn = map(torch_attention, (ours.on_words, ours.on_image))
        layer.linear1, layer.linear2 = ours.ffn[0], ours.ffn[3]
        layer.norm1, layer.norm2, layer.norm3 = ours.norms
        t = layer(t, v, torch.ones(len(t), len(t), dtype=torch.bool).triu(1))
    return model.decoder.next_word(t)


@pytest.mark.parametrize(
    ("fusion", "gate"),
    [*((f, "complementary") for f in ("none", "once", "every-layer", "gate")), ("gate", "shared")],
)
def test_each_variant_is_its_equations(fusion, gate):
    model, images, commonsense = toy(fusion=fusion, gate=gate)
    words = torch.randint(1, 8, (4, 3, 6))
    logits = model.decoder(words, model(images, None if fusion == "none" else commonsense))
    for (image, count), caption in itertools.product(enumerate(COUNTS), range(3)):
        seen = images.features[image, :count], commonsense[image, :count]
        expected = literal(model, fusion, gate, *seen, words[image, caption])
        torch.testing.assert_close(logits[image, caption], expected, atol=1e-5, rtol=0)
    logits.sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


def test_cached_decoding_equals_uncached():
    model, *seen = toy()
    words, memory, cache = torch.randint(1, 8, (4, 3, 6)), model(*seen), Cache(6)
    with torch.no_grad():
        steps = [model.decoder(word, memory, cache) for word in words.split(1, -1)]
    torch.testing.assert_close(torch.cat(steps, 2), model.decoder(words, memory))


def one_image(memory, image):
    count = COUNTS[image]
    parts = [tuple(part[[image], :, :count] for part in layer) for layer in memory.keys_values]
    return Memory(parts, memory.mask[[image], :count])


def uncached_greedy(decoder, memory):
    words = []
    while len(words) < decoder.max_words and END not in words:
        logits = decoder(shifted(torch.tensor([[[*words, 0]]])), memory)[0, 0, -1]
        words.append(END + int(logits[END:].argmax()))
    return words + [PADDING] * (decoder.max_words - len(words))


@pytest.mark.parametrize("seed", range(5))
def test_case_16_beam_1_is_greedy_and_a_batch_is_one_at_a_time(seed):
    model, *seen = toy(seed, max_words=7)
    decoder, memory = model.decoder, model(*seen)
    greedy = [uncached_greedy(decoder, one_image(memory, image)) for image in range(4)]
    assert beam_search(decoder, memory, 1).tolist() == greedy
    assert sample(decoder, memory, 2, greedy=True)[:, -1].tolist() == greedy
    alone = [beam_search(decoder, one_image(memory, image), 3) for image in range(4)]
    assert beam_search(decoder, memory, 3).equal(torch.cat(alone))


def every_caption(words, length):
    said = range(END + 1, words)
    ended = ([*some, END] for n in range(length) for some in itertools.product(said, repeat=n))
    full = map(list, itertools.product(said, repeat=length))
    return torch.tensor([one + [PADDING] * (length - len(one)) for one in [*ended, *full]])


def log_chances(decoder, memory, words, allowed=lambda logits: logits):
    each = allowed(decoder(shifted(words), memory)).log_softmax(-1).gather(-1, words[..., None])
    return each[..., 0].masked_fill(words == PADDING, 0).sum(-1)


def test_case_16_a_full_beam_is_exhaustive_search():
    captions, greedy_lost = every_caption(words=8, length=3), 0
    for seed in range(12):
        model, *seen = toy(seed, max_words=3)
        decoder, memory = model.decoder, model(*seen)
        best = captions[log_chances(decoder, memory, captions.expand(4, -1, -1)).argmax(1)]
        assert beam_search(decoder, memory, len(captions)).equal(best)
        greedy_lost += not beam_search(decoder, memory, 1).equal(best)
    assert greedy_lost


def test_samples_follow_the_policy():
    model, *seen = toy(3, words=6, max_words=3)
    captions, memory = every_caption(words=6, length=3), one_image(model(*seen), 0)
    chances = log_chances(model.decoder, memory, captions[None], sayable)[0].exp().detach()
    (drawn,) = sample(model.decoder, memory, 4000, greedy=False)
    shares = (drawn[:, None] == captions).all(-1).double().mean(0)
    assert shares.sum() == pytest.approx(1)
    torch.testing.assert_close(shares, chances, atol=0.025, rtol=0)


def test_a_word_without_a_chance_is_never_drawn():
    logits = torch.tensor([-torch.inf, 0, -torch.inf, 1]).expand(20_000, -1)
    assert set(draw(logits).tolist()) == {1, 3}


WORDS = [*CAPTION_MARKS, "a", "dog", "on", "sofa", "with", "cat"]
CAPTIONS = [
    ["a dog on a sofa", "a hairy dog on a sofa"],
    ["a cat with a dog"] * 6 + ["cat"],
    ["cat " * 30],
]


def words_of(text):
    indices = [WORDS.index(word) for word in text.split()]
    return indices + [PADDING] * (10 - len(indices))


@pytest.fixture
def data(tmp_path):
    random, stores = np.random.default_rng(0), []
    for name, order in (("regions", [0, 1, 2]), ("commonsense", [2, 0, 1])):
        images = (
            StoredImage(id_, (9, 9), random.normal(size=(id_ + 1, 4)), np.zeros((id_ + 1, 4)))
            for id_ in order
        )
        write_shard(tmp_path / name, images, {"extractor": name})
        stores.append(FeatureStore([tmp_path / name]))
    table = pd.DataFrame(
        {"image_id": [0, 1, 2], "tokens": [[c.split() for c in one] for one in CAPTIONS]}
    )
    card = make_card(AcgConfig(**SMALL, max_words=10), WORDS, stores)
    torch.manual_seed(0)
    banks = [FeatureBank(store, CPU) for store in stores]
    with pytest.raises(InputError, match="own extractor"):
        CaptionedImages(table, card, banks[0], banks[0])
    return build_model(card).eval(), CaptionedImages(table, card, *banks)


def test_a_batch_has_five_captions_and_both_features_of_each_image(data):
    _, split = data
    batch = split.batch(torch.arange(3))
    assert batch.words[0, 0].tolist() == words_of("a dog on a sofa END")
    assert batch.words[0, 1, 1] == UNKNOWN
    assert batch.words[2, 0].tolist() == words_of("cat " * 10)
    assert (
        batch.commonsense[1, :2].numpy().tolist()
        == split.banks[1][0].store.image(1).features.tolist()
    )
    split.epoch = 1
    assert words_of("cat END") in split.batch(torch.arange(3)).words[1].tolist()


def test_scheduled_sampling_feeds_the_model_its_own_guesses(data):
    model, split = data
    task, inputs = CrossEntropy(split, split, CPU, ScheduledSampling()), []
    chances = [task.begin(epoch) or task.guessed for epoch in (0, 4, 5, 9, 10, 14, 99)]
    assert chances == pytest.approx([0, 0, 0.05, 0.05, 0.1, 0.1, 0.25])
    model.decoder.next_word.bias.data[WORDS.index("with")] = 50  # so every guess is known
    model.decoder.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    task.loss(model, split.batch(torch.tensor([2] * 100)))
    true, mixed = inputs
    assert set(mixed[mixed != true].tolist()) == {WORDS.index("with")}
    assert mixed[..., 0].equal(true[..., 0])
    assert (mixed != true)[..., 1:].float().mean() == pytest.approx(0.25, abs=0.02)


def scst(split, **settings):
    return SelfCriticism(split, split, CPU, SelfCritical(training=TRAINING, **settings))


def test_case_30_the_reward_counts_the_end_and_nothing_after_it(data):
    model, split = data
    task, rows = scst(split, samples=1), torch.tensor([0])
    whole, dangling = "a dog on a sofa END", "a dog on a sofa with a END"
    unended = "a dog on a sofa"
    rewards = task.reward(rows, torch.tensor([[words_of(t) for t in (whole, dangling, unended)]]))
    assert rewards[0, 0] > rewards[0, 1:].max()

    def gradient(sampled):
        model.zero_grad()
        written = torch.tensor([[words_of(sampled), words_of(dangling)]])
        task.policy_loss(*look(model, split.batch(rows)), rows, written).value.backward()
        return model.decoder.next_word.bias.grad.clone()

    assert gradient(whole).equal(gradient(f"{whole} cat END dog"))
    assert gradient(whole)[END] < 0


@pytest.mark.parametrize("baseline", ["greedy", "other-samples"])
def test_the_self_critical_loss_is_its_equation(data, baseline):
    model, split = data
    task, rows = scst(split, samples=3, baseline=baseline), torch.tensor([1, 0])
    decoder, memory = look(model, split.batch(rows))
    written = sample(decoder, memory, 3, baseline == "greedy")
    rewards, chances = task.reward(rows, written), log_chances(decoder, memory, written, sayable)
    total = 0
    for image, k in itertools.product(range(2), range(3)):
        others = [3] if baseline == "greedy" else [j for j in range(3) if j != k]
        total -= (rewards[image, k] - rewards[image, others].mean()) * chances[image, k]
    expected = total.item() / (written[:, :3] != PADDING).sum().item()
    assert expected != 0
    assert task.policy_loss(decoder, memory, rows, written).value.item() == pytest.approx(
        expected, 1e-4
    )


def both_tasks(split, device):
    first = CrossEntropy(split, split, device, ScheduledSampling())
    first.begin(10)
    return first, SelfCriticism(split, split, device, SelfCritical(training=TRAINING))


def test_neither_loss_reads_from_the_device(data):
    """Meta tensors have no values, so any read would raise."""
    model, split = data
    batch = each(split.batch(torch.arange(3)), lambda tensor: tensor.to("meta"))
    for task in both_tasks(split, torch.device("meta")):
        assert task.loss(model.to("meta"), batch).value.is_meta


def test_in_bfloat16_every_weight_still_gets_its_gradient(data):
    model, split = data
    for task in both_tasks(split, CPU):
        model.zero_grad()
        loss = InBfloat16(model).run(partial(task.loss, model, split.batch(torch.arange(3))))
        loss.value.backward()
        assert [name for name, weight in model.named_parameters() if weight.grad is None] == []
