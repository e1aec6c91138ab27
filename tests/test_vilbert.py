"""ViLBERT's model, against the authors' outputs and against transformers' BERT."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from vlrepro import InputError
from vlrepro.config.models import VilbertConfig
from vlrepro.models.vilbert import TASK_HEADS, Regions, Vilbert, as_regions
from vlrepro.nn.bert import Text, as_text
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.text.wordpiece import MARKS, encode
from vlrepro.vilbert.authors import load_authors
from vlrepro.vilbert.bert import check, load_bert, read_bert

SMALL = {"width": 8, "heads": 2, "ff_width": 8, "joint_width": 12, "joint_heads": 3}
SIZES = Sizes(30, 16, 5, 6, text_layers=3, text_heads=2, text_ff_width=8, positions=16)
WORDS = [*MARKS, "a", "b", "ab", "##a", "##b", "e", "[", "]", "sep", "'", ".", "中", "##s"]


@pytest.fixture
def authors(shared, tmp_path):
    folder = tmp_path / "checkpoint"
    return shutil.copytree(shared / "oracles/vilbert-tiny", folder, copy_function=shutil.copyfile)


def assert_matches_oracle(folder):
    io = {name: torch.from_numpy(value) for name, value in np.load(folder / "io.npz").items()}
    model, *_ = load_authors(folder)
    words, seen = io["token_mask"].bool(), io["region_mask"].bool()
    text = model.read(Text(io["token_ids"], io["segment_ids"], words))
    image = model.see(Regions(io["region_features"], io["region_locations"], seen))
    t, v = model.join(text, image)
    every = slice(None)
    outputs = {
        "text_states": (t, words),
        "region_states": (v, seen),
        "text_pooled": (model.pool_text(t[:, 0]).relu(), every),
        "image_pooled": (model.pool_image(v[:, 0]).relu(), every),
        "word_logits": (model.bert.word_logits(t), words),
        "region_class_logits": (model.classify(v), seen),
        "alignment_logits": (model.alignment(model.joint(text, image)), every),
    }
    for name, (ours, at) in outputs.items():
        torch.testing.assert_close(ours[at], io[name][at], atol=1e-4, rtol=0, msg=name)
    print(max((ours[at] - io[name][at]).abs().max() for name, (ours, at) in outputs.items()))
    odds = io["alignment_logits"][:, 0] - io["alignment_logits"][:, 1]  # class 0 is aligned
    torch.testing.assert_close(model.match(text, image), odds, atol=1e-4, rtol=0)


def test_every_output_is_the_authors(authors):
    assert_matches_oracle(authors)


def test_a_fine_tuned_pickle_with_old_names_loads_the_same(authors):
    weights = load_file(authors / "weights.safetensors") | {"vil_logit.bias": torch.zeros(1)}
    (authors / "weights.safetensors").unlink()
    old = {
        f"module.{name}".replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v
        for name, v in weights.items()
    }
    torch.save(old, authors / "pytorch_model_9.bin")
    assert_matches_oracle(authors)


def test_no_used_weight_may_be_missing_misshapen_or_foreign(authors):
    file = authors / "weights.safetensors"
    weights = {name: value.clone() for name, value in load_file(file).items()}
    unused = [name for name in weights if "q_dense" in name or "predictions.decoder" in name]
    for name in sorted(weights.keys() - unused)[::7]:
        save_file({k: v for k, v in weights.items() if k != name}, file)
        with pytest.raises(InputError, match=rf"lacks 1 weight\(s\): {name}\."):
            load_authors(authors)
    for name, message in [
        ("bert.t_pooler.dense.bias", r"t_pooler.dense.bias has the shape \(3,\)"),
        ("bert.encoder.v_layer.2.output.dense.bias", "its configuration lacks: bert.encoder.v_l"),
    ]:
        save_file(weights | {name: torch.zeros(3)}, file)
        with pytest.raises(InputError, match=message):
            load_authors(authors)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t_biattention_id": [1, 2]}, "No other order"),
        ({"pooling_method": "sum"}, "pooling_method"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"bi_num_attention_heads": 5}, "multiple of joint_heads"),
    ],
)
def test_a_checkpoint_of_another_architecture_is_refused(authors, change, message):
    config = json.loads((authors / "config.json").read_text())
    (authors / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(InputError, match=message):
        load_authors(authors)


def test_a_checkpoint_that_names_a_function_is_refused_unrun(authors):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(authors / "ran"),)

    (authors / "weights.safetensors").unlink()
    torch.save({"weight": Trap()}, authors / "model.bin")
    with pytest.raises(InputError, match="holds more than named tensors"):
        load_authors(authors)
    assert not (authors / "ran").exists()


@pytest.fixture
def reference(tmp_path):
    torch.manual_seed(0)
    shape = {"hidden_size": 12, "num_hidden_layers": 4, "num_attention_heads": 3}
    shape |= {"intermediate_size": 20, "max_position_embeddings": 16}
    bert = BertForMaskedLM(BertConfig(vocab_size=len(WORDS), **shape)).eval()
    for weight in bert.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    bert.save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbf" + "\r\n".join([*WORDS, ""]).encode())
    return bert


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_text_before_the_first_co_attention_is_berts(reference, tmp_path, depth):
    sizes, words = read_bert(tmp_path)
    model = Vilbert(VilbertConfig(depth=depth, **SMALL), sizes._replace(feature_width=2)).eval()
    load_bert(model.bert, tmp_path)
    tokens = torch.from_numpy(encode([("a b", "ab aba"), ("b", "a")], words, 16))
    text = as_text(tokens, words.index("[SEP]"))
    theirs = reference(text.tokens, text.mask, text.segments, output_hidden_states=True)
    expected = theirs.hidden_states[4 - depth]
    torch.testing.assert_close(model.read(text).states[text.mask], expected[text.mask])
    torch.testing.assert_close(model.bert.word_logits(theirs.hidden_states[-1]), theirs.logits)


def test_a_bert_that_does_not_fit_is_named(reference, tmp_path):
    for depth, longest, message in [(5, 16, "has 4 layers.*`depth`"), (4, 17, "16 tokens")]:
        with pytest.raises(InputError, match=message):
            check(tmp_path, tmp_path, VilbertConfig(depth=depth), longest)
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS[:-1]))
    with pytest.raises(InputError, match=r"vocab\.txt has 17 lines"):
        read_bert(tmp_path)


@given(st.text("abeAÉ'. \t\n中z", min_size=1), st.text("abs ", min_size=1), st.integers(5, 12))
def test_word_pieces_are_transformers(one, other, limit):
    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})
    theirs = tokenizer(one, other, truncation=True, max_length=limit)
    ours = as_text(torch.from_numpy(encode([(one, other)], WORDS, limit)), WORDS.index("[SEP]"))
    assert ours.tokens[0].tolist() == theirs["input_ids"]
    assert ours.segments[0].tolist() == theirs["token_type_ids"]


def test_a_mark_in_a_text_stays_text():
    (tokens,) = encode(["a [SEP]"], WORDS, 9)
    assert [WORDS[token] for token in tokens] == ["[CLS]", "a", "[", "sep", "]", "[SEP]"]


@pytest.mark.parametrize(("depth", "millions"), [(2, 153.8), (4, 194.7), (6, 235.7), (8, 276.7)])
def test_the_papers_sizes(depth, millions):
    sizes = Sizes(30_522, 768, 0, 2048, 0, 0, 0, 0, 12, 12, 3072, 512)
    with torch.device("meta"):
        model = Vilbert(VilbertConfig(depth=depth), sizes)
    heads = (*TASK_HEADS, "alignment", "bert.transform", "bert.word_bias")
    count = sum(p.numel() for name, p in model.named_parameters() if not name.startswith(heads))
    assert count / 1e6 == pytest.approx(millions, abs=0.06)


def inputs(counts, lengths):
    torch.manual_seed(0)
    mask = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    corners = torch.rand(*mask.shape, 2, 2).sort(2).values.flatten(2)
    images = Images(torch.randn(*mask.shape, 6), corners, mask, torch.ones(len(counts), 2))
    filled = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return torch.randint(1, 30, filled.shape) * filled, images


@pytest.mark.parametrize(("streams", "depth"), [(2, 1), (2, 3), (1, 6)])
def test_padding_batching_and_the_order_of_regions_change_nothing(streams, depth):
    model = Vilbert(VilbertConfig(streams=streams, depth=depth, initial_sd=0.5, **SMALL), SIZES)
    counts = [1, 4, 3]
    words, images = inputs(counts, [7, 2, 4])
    together = model.eval()(words, images)
    assert (together[0] - together[1]).abs().max() > 1e-2
    for row, count in enumerate(counts):
        alone = Images(*(part[[row], :count].flip(1) for part in images[:3]), images.sizes[[row]])
        torch.testing.assert_close(model(words[[row]], alone)[0], together[row], atol=1e-4, rtol=0)
    t, v = model.read(as_text(words)), model.see(as_regions(images))
    torch.testing.assert_close(model.joint(t, v), model.pool(*model.join(t, v)), atol=1e-4, rtol=0)


def test_the_blind_model_learns_nothing_of_the_image():
    model = Vilbert(VilbertConfig(depth=1, blind=True, initial_sd=0.5, **SMALL), SIZES).eval()
    words, images = inputs([1, 4], [3, 3])
    one, other = model(words[[0, 0]], images)
    torch.testing.assert_close(one, other)


def test_region_0_is_the_mean_and_locations_have_five_numbers():
    features = torch.tensor([[[1.0], [3.0], [100.0]]])
    boxes, mask = torch.tensor([3 * [[0.6, 0.2, 0.8, 0.8]]]), torch.tensor([[True, True, False]])
    regions = as_regions(Images(features, boxes, mask, torch.tensor([[100, 50]])))
    assert regions.features[0, 0].item() == 2
    expected = torch.tensor([[0, 0, 1, 1, 1], [0.6, 0.2, 0.8, 0.8, 0.12]])
    torch.testing.assert_close(regions.locations[0, :2], expected)
