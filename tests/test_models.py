import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from vlrepro.config.models import BlindConfig, McanConfig, VlCmfNetConfig
from vlrepro.models.mcan import Mcan
from vlrepro.models.vl_cmfnet import VlCmfNet
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.nn.routing import RoutedAttention
from vlrepro.training.checkpoint import Card, build_model

SIZES = Sizes(words=30, word_width=6, answers=11, feature_width=10, grid_side=4)
SMALL = {"width": 16, "heads": 4, "ff_width": 24}
DEPTHS = {"language_layers": 2, "vision_layers": 2, "fusion_layers": 3}
CMFNET = VlCmfNetConfig(**SMALL, **DEPTHS, mlp_width=12)
CONFIGS = {
    "blind": BlindConfig(width=16),
    "mcan": McanConfig(**SMALL, layers=2),
    "vl-cmfnet": CMFNET,
    "no_dsa": CMFNET.model_copy(update={"dsa": False}),
    "no_gates": CMFNET.model_copy(update={"gates": False}),
    "no_aggregation": CMFNET.model_copy(update={"aggregation_layers": 0}),
    "as_printed": CMFNET.model_copy(update={"routing": "mix-masks", "share_across_layers": True}),
}


def make(name):
    """With every weight disturbed, so that no gate is 0 and no two norms are alike."""
    torch.manual_seed(0)
    card = Card(task="vqa", model=CONFIGS[name], sizes=SIZES, words=[], answers=[], features=None)
    model = build_model(card).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model


def batch(lengths, counts):
    words = torch.randint(1, SIZES.words, (len(lengths), 9))
    words *= torch.arange(9) < torch.tensor(lengths)[:, None]
    mask = torch.arange(16) < torch.tensor(counts)[:, None]
    return words, Images(
        torch.randn(len(lengths), 16, 10),
        torch.rand(len(lengths), 16, 4),
        mask,
        torch.ones(len(lengths), 2),
    )


@pytest.mark.parametrize("name", CONFIGS)
@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 16)), min_size=2, max_size=4))
def test_padding_and_batch_size_change_no_prediction(name, shapes):
    model = make(name)
    words, images = batch(*zip(*shapes, strict=True))
    together = model(words, images)
    for row, (length, count) in enumerate(shapes):
        alone = Images(*(part[row : row + 1].clone() for part in images))
        alone.features[:, count:] = 100  # a grid keeps its shape, so its padding is changed instead
        if name == "mcan":
            alone = Images(*(part[:, :count] for part in alone[:3]), alone.sizes)
        by_itself = model(words[row : row + 1, :length], alone)[0]
        torch.testing.assert_close(by_itself, together[row], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_weight_gets_a_finite_gradient_in_bfloat16(name):
    model = make(name).train()
    with torch.autocast("cpu", torch.bfloat16):
        model(*batch([3, 9], [5, 16])).float().square().sum().backward()
    for weight, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), weight
        assert parameter.grad.any() or weight.endswith("score.3.bias"), weight  # softmax ignores it


def torch_attention(ours):
    theirs = nn.MultiheadAttention(16, 4, batch_first=True).eval()
    query, key_value = ours.project.query, ours.project.key_value
    theirs.in_proj_weight.data = torch.cat([query.weight, key_value.weight])
    theirs.in_proj_bias.data = torch.cat([query.bias, key_value.bias])
    theirs.out_proj = ours.merge
    return theirs


def head(model, t, v):
    def pool(part, x):
        return part.merge((part.score(x).softmax(1) * x).sum(1))

    joint = pool(model.head.pool_text, t) + pool(model.head.pool_image, v)
    return model.head.classify(model.head.norm(joint))


def test_mcan_is_torchs_own_transformer_encoder_and_decoder():
    model, (words, images) = make("mcan"), batch([9], [16])
    t = model.question.recurrence(model.question.embedding(words))[0]
    v = model.project(images.features)
    for ours in model.encoder:
        layer = nn.TransformerEncoderLayer(16, 4, 24, batch_first=True).eval()
        layer.self_attn = torch_attention(ours.attend.sublayer)
        layer.linear1, _, _, layer.linear2 = ours.ffn.sublayer
        layer.norm1, layer.norm2 = ours.attend.norm, ours.ffn.norm
        t = layer(t)
    for ours in model.decoder:
        layer = nn.TransformerDecoderLayer(16, 4, 24, batch_first=True).eval()
        layer.self_attn = torch_attention(ours.attend.sublayer)
        layer.multihead_attn = torch_attention(ours.guide.sublayer)
        layer.linear1, _, _, layer.linear2 = ours.ffn.sublayer
        layer.norm1, layer.norm2, layer.norm3 = ours.attend.norm, ours.guide.norm, ours.ffn.norm
        v = layer(v, t)
    torch.testing.assert_close(model(words, images), head(model, t, v))


@pytest.mark.parametrize("name", ["vl-cmfnet", "no_dsa", "no_gates", "no_aggregation"])
def test_vl_cmfnet_follows_its_equations(name):
    model, (words, images) = make(name), batch([9], [16])

    def mha(part, x, y):
        return torch_attention(part)(x, y, y)[0]

    def ff(part, x):
        return part[3](F.gelu(part[0](x)))

    def unit(part, x, y, routed=False):
        attended = part.attend(x, x, images.mask) if routed else mha(part.attend, x, y)
        x = part.attend_norm(x + attended)
        return part.ff_norm(x + ff(part.ff, x))

    t = model.question.recurrence(model.question.embedding(words))[0]
    v = model.project(images.features)
    for layer in model.language:  # eq. 5
        f = layer.unit_norm(t + unit(layer.unit, t, t))
        t = layer.mlp_norm(f + ff(layer.mlp, f))
    for layer in model.vision:  # eq. 12
        f = layer.unit_norm(v + unit(layer.unit, v, v, routed=name != "no_dsa"))
        v = layer.mlp_norm(f + ff(layer.mlp, f))
    for number, layer in enumerate(model.fusion):
        alpha, beta = (1, 1) if name == "no_gates" else (layer.text.gate, layer.vision.gate)
        tv = t + alpha * unit(layer.text.guided, t, v)  # eq. 16
        tv = tv + unit(layer.text.unit, tv, tv)
        vt = v + beta * unit(layer.vision.guided, v, t)  # eq. 17
        vt = vt + unit(layer.vision.unit, vt, vt, routed=True)
        t, v = tv + ff(layer.text.mlp, tv), vt + ff(layer.vision.mlp, vt)
        if number >= 1 and name != "no_aggregation":  # eq. 18
            part, both = layer.aggregate, torch.cat([v, t], 1)
            both = both + mha(part.attend, part.norm(both), part.norm(both))
            f1, f2 = both[:, :16], both[:, 16:]
            v = f1 + ff(part.vision_ffn[1], part.vision_ffn[0](f1))
            t = f2 + ff(part.text_ffn[1], part.text_ffn[0](f2))
    torch.testing.assert_close(model(words, images), head(model, t, v), atol=1e-4, rtol=1e-4)


def test_the_gates_start_at_zero_and_one():
    gates = [(f.text.gate.item(), f.vision.gate.item()) for f in VlCmfNet(CMFNET, SIZES).fusion]
    assert gates == [(0, 1)] * 3


@pytest.mark.parametrize(("name", "distinct"), [("vl-cmfnet", 5), ("as_printed", 1)])
def test_projections_are_shared_between_layers_only_as_printed(name, distinct):
    routed = [part for part in make(name).modules() if isinstance(part, RoutedAttention)]
    assert (len(routed), len({id(part.project) for part in routed})) == (5, distinct)


def test_mcan_has_the_authors_number_of_weights():
    with torch.device("meta"):
        model = Mcan(
            McanConfig(), Sizes(words=100, word_width=300, answers=3129, feature_width=2048)
        )
    assert sum(weight.numel() for weight in model.parameters()) == 51_640_891 + 300 * 100
