"""CA-GEN's parts against their equations, written out one edge at a time."""

import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from vlrepro.config.models import CaGenConfig
from vlrepro.models import ca_gen
from vlrepro.nn.inputs import Images, Sizes, Trees
from vlrepro.nn.recurrent import BidirectionalGru
from vlrepro.nn.spatial import edges_of, spatial_labels

SIZES = Sizes(words=20, word_width=6, answers=7, feature_width=10, labels=5)
WIDTH, HEADS, SIZE = 8, 2, 4
PARTS = [slice(head * SIZE, (head + 1) * SIZE) for head in range(HEADS)]


def config(graph="implicit", **changes):
    small = {"width": WIDTH, "heads": HEADS, "gru_width": 3, "fusion_width": 6, "fusion_rank": 3}
    return CaGenConfig(graph=graph, **small | changes)


def disturbed(module):
    """No weight stays at the zero that it starts from."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data = 0.5 * torch.randn_like(parameter)
    return module.eval()


def random_images(counts):
    corners = torch.rand(len(counts), 6, 2, 2).sort(2).values.flatten(2)
    mask = torch.arange(6) < torch.tensor(counts)[:, None]
    return Images(
        torch.randn(len(counts), 6, 10), corners, mask, torch.tensor([[640, 200]] * len(counts))
    )


def scene_of(images):
    return ca_gen.CaGen(config("spatial"), SIZES)._scene(
        images._replace(boxes=images.boxes.double())
    )


def assert_same_both_ways(module, inputs, fast, slow):
    torch.testing.assert_close(fast, slow)
    leaves, direction = [*inputs, *module.parameters()], torch.randn_like(slow)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, leaves, direction) for out in (fast, slow))
    )


def doubles(*shape):
    return torch.randn(*shape, dtype=torch.double, requires_grad=True)


def test_the_implicit_graph():
    layer = disturbed(ca_gen.ImplicitGraph(config())).double()
    v, scene, cut = doubles(2, 6, WIDTH), scene_of(random_images([6, 4])), []
    rows = []
    for b, i in scene.mask.nonzero().tolist():
        queries, (keys, values) = (
            layer.project.query(v[b]),
            layer.project.key_value(v[b]).split(WIDTH, -1),
        )
        boxes, heads = [torch.cat([box, torch.ones(1)]) for box in scene.boxes[b]], []
        for head, part in enumerate(PARTS):
            weights = {}
            for j in range(scene.mask[b].sum()):
                geometric = (boxes[i] @ layer.geometry[head] @ boxes[j]).relu()
                cut.append(geometric == 0)
                visual = queries[i, part] @ keys[j, part] / math.sqrt(SIZE)
                weights[j] = max(geometric, 1e-6) * visual.exp()
            heads.append(
                sum(w * values[j, part] for j, w in weights.items()) / sum(weights.values())
            )
        rows.append(v[b, i] + torch.cat(heads).relu())
    assert 0 < sum(cut) < len(cut)
    assert_same_both_ways(layer, [v], layer(v, scene)[scene.mask], torch.stack(rows))


def test_the_spatial_graph():
    layer = disturbed(ca_gen.SpatialGraph(config())).double()
    v, scene = doubles(3, 6, WIDTH), scene_of(random_images([6, 4, 1]))
    every = spatial_labels(scene.boxes[..., :4], torch.ones(3, 2))
    every[0, 0, 1] = every[0, 1, 0] = 0  # one pair too far apart for an edge
    scene = scene._replace(edges=edges_of(every, scene.mask))
    key_of, value_of = layer.key_value.weight.view(2, 3, WIDTH, WIDTH)
    rows = []
    for b, i in scene.mask.nonzero().tolist():
        labels, others = every[b], [j for j in range(scene.mask[b].sum()) if j != i]
        edges = [(j, 0, labels[i, j]) for j in others] + [(j, 1, labels[j, i]) for j in others]
        edges, heads = [edge for edge in edges if edge[2]] + [(i, 2, 12)], []
        for head, part in enumerate(PARTS):
            weights, messages = [], []
            for j, direction, label in edges:
                logit = layer.query(v[b, i])[part] @ (key_of[direction] @ v[b, j])[part]
                weights.append((logit / math.sqrt(SIZE) + layer.label_logit[label, head]).exp())
                messages.append((value_of[direction] @ v[b, j] + layer.label_message[label])[part])
            heads.append(sum(w * m for w, m in zip(weights, messages, strict=True)) / sum(weights))
        rows.append(v[b, i] + torch.cat(heads).relu())
    assert_same_both_ways(layer, [v], layer(v, scene)[scene.mask], torch.stack(rows))


def test_the_constraint_gcn():
    layer, t = disturbed(ca_gen.ConstraintGcn(WIDTH, 5, 0.0)).double(), doubles(2, 5, WIDTH)
    trees = Trees(torch.tensor([[2, 2, -1, 4, 2], [1, -1, -1, -1, -1]]), torch.randint(5, (2, 5)))
    rows = []
    for h, heads, labels in zip(t, *trees, strict=True):
        for i in range(5):
            total = layer.loop.weight @ h[i] + layer.loop.bias
            for j in range(5):
                if heads[i] == j:
                    total = total + layer.along.weight @ h[j] + layer.label.weight[labels[i]]
                if heads[j] == i:
                    total = total + layer.against.weight @ h[j] + layer.label.weight[labels[j]]
            rows.append(h[i] + total.relu())
    assert_same_both_ways(layer, [t], layer(t, None, trees).flatten(0, 1), torch.stack(rows))


def test_cross_modal_attention():
    layer = disturbed(ca_gen.CrossModal(WIDTH, 6, 0.0)).double()
    v, t = doubles(1, 4, WIDTH), doubles(1, 3, 6)
    objects, words, w = v[0, :3], t[0, :2], layer.affinity.weight.T / math.sqrt(6)

    def mean(weights, vectors):
        return sum(a * x for a, x in zip(weights, vectors, strict=True)) / sum(weights)

    new_v = [
        o + layer.to_objects(torch.cat([o, mean([(o @ w @ q).exp() for q in words], words)]))
        for o in objects
    ]
    new_t = [
        q + layer.to_words(torch.cat([q, mean([(o @ w @ q).exp() for o in objects], objects)]))
        for q in words
    ]
    fast_v, fast_t = layer(v, torch.arange(4)[None] < 3, t, torch.arange(3)[None] < 2)
    fast = torch.cat([fast_v[0, :3].flatten(), fast_t[0, :2].flatten()])
    assert_same_both_ways(layer, [v, t], fast, torch.cat(new_v + new_t))


def test_mutan_is_tucker_fusion_with_a_core_of_limited_rank():
    layer, q, v = disturbed(ca_gen.Mutan(5, 7, 4, 3, 0.0)).double(), doubles(1, 5), doubles(1, 7)

    def side(network, x):  # a last coordinate of 1 carries the biases
        factors = torch.cat([network[2].weight, network[2].bias[:, None]], 1).view(3, 4, 5)
        return torch.cat([network[0](x[0]), torch.ones(1)]), factors

    (text, a), (image, b) = side(layer.text, q), side(layer.image, v)
    cores = [sum(torch.outer(a[r, k], b[r, k]) for r in range(3)) for k in range(4)]
    assert [torch.linalg.matrix_rank(core) for core in cores] == [3] * 4
    slow = torch.stack([text @ core @ image for core in cores])
    assert_same_both_ways(layer, [q, v], layer(q, v)[0], slow)


def test_the_gru_is_torchs_packed_bidirectional_one():
    ours, theirs = BidirectionalGru(4, 3), nn.GRU(4, 3, batch_first=True, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | backwards)
    x, lengths = torch.randn(3, 5, 4), torch.tensor([2, 5, 1])
    mask = torch.arange(5) < lengths[:, None]
    packed, finals = theirs(nn.utils.rnn.pack_padded_sequence(x, lengths, True, False))
    states, vector = ours(x, mask)
    torch.testing.assert_close(
        states[mask], nn.utils.rnn.pad_packed_sequence(packed, True)[0][mask]
    )
    torch.testing.assert_close(vector, torch.cat([*finals], -1))


def label(one, other, size=(300, 400)):  # half the diagonal is 250
    return spatial_labels(torch.tensor([[one, other]]).float(), torch.tensor([size]))[
        0, 0, 1
    ].item()


def at(x, y):
    return [1000 + x, 1000 + y, 1002 + x, 1002 + y]


def test_the_eight_directions_at_and_beside_every_boundary():
    rays = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    for octant, (x, y) in enumerate(rays):
        assert label(at(100 * x, 100 * y), at(0, 0)) == 4 + octant
        assert label(at(100 * x - y, 100 * y + x), at(0, 0)) == 4 + octant
        assert label(at(100 * x + y, 100 * y - x), at(0, 0)) == 4 + (octant - 1) % 8
        assert label(at(0, 0), at(100 * x, 100 * y)) == 4 + (octant + 4) % 8


@pytest.mark.parametrize(
    ("one", "other", "there", "back"),
    [
        pytest.param([0, 0, 90, 90], [1, 1, 89, 89], 1, 2, id="nested, though they overlap too"),
        pytest.param([0, 0, 90, 90], [0, 40, 10, 50], 4, 8, id="nested, but touching a side"),
        pytest.param([5, 5, 50, 50], [5, 5, 50, 50], 3, 3, id="equal"),
        pytest.param([0, 0, 100, 10], [0, 0, 50, 10], 3, 3, id="IoU of exactly a half"),
        pytest.param([0, 0, 100, 10], [0, 0, 49, 10], 4, 8, id="IoU just under"),
        pytest.param([0, 45, 100, 55], [45, 0, 55, 100], 3, 3, id="a cross: one centre"),
        pytest.param([0, 0, 90, 90], [7, 7, 7, 7], 1, 2, id="a point inside"),
        pytest.param([7, 7, 7, 7], [7, 7, 7, 7], 3, 3, id="one point twice"),
        pytest.param([7, 9, 7, 9], [7, 7, 7, 7], 6, 10, id="two points"),
        pytest.param([0, 5, 9, 5], [2, 5, 11, 5], 8, 4, id="two flat boxes on one line"),
        pytest.param(at(150, 200), at(0, 0), 0, 0, id="exactly half the diagonal apart"),
        pytest.param(at(150, 199), at(0, 0), 5, 9, id="just nearer"),
    ],
)
def test_the_other_boundaries(one, other, there, back):
    assert (label(one, other), label(other, one)) == (there, back)


def literal_label(one, other, size):
    def inside(inner, outer):
        return all(outer[k] < inner[k] and inner[k + 2] < outer[k + 2] for k in (0, 1))

    def cells(box):
        return {(x, y) for x in range(box[0], box[2]) for y in range(box[1], box[3])}

    if inside(other, one) or inside(one, other):
        return 1 if inside(other, one) else 2
    x, y = ((one[k] + one[k + 2] - other[k] - other[k + 2]) / 2 for k in (0, 1))
    union = len(cells(one) | cells(other))
    if x == y == 0 or (union and Fraction(len(cells(one) & cells(other)), union) >= 0.5):
        return 3
    if math.hypot(x, y) >= math.hypot(*size) / 2:
        return 0
    return 4 + int(round(math.degrees(math.atan2(y, x)), 6) % 360 // 45)


SPAN = st.lists(st.integers(0, 6), min_size=2, max_size=2).map(sorted)
BOXES = st.tuples(SPAN, SPAN).map(lambda s: [s[0][0], s[1][0], s[0][1], s[1][1]])


@settings(max_examples=150)
@given(st.lists(st.lists(BOXES, min_size=5, max_size=5), min_size=2, max_size=2))
def test_a_batch_of_stored_boxes_gets_the_literal_labels(boxes):
    sizes = torch.tensor([[6, 8], [7, 13]])  # so small that boundaries are common
    shares = torch.tensor(boxes) / sizes.repeat(1, 2)[:, None]
    images = Images(None, shares, torch.ones(2, 5, dtype=torch.bool), sizes)
    out, _, loop = ca_gen.CaGen(config("spatial"), SIZES)._scene(images).edges.argmax(2).chunk(3, 2)
    found = out + loop
    for image, size, labels in zip(boxes, sizes.tolist(), found.tolist(), strict=True):
        for i, one in enumerate(image):
            expected = [literal_label(one, other, size) for other in image]
            assert labels[i] == [*expected[:i], 12, *expected[i + 1 :]]


MODELS = {
    "implicit": config(),
    "spatial": config("spatial"),
    "0 layers": config("spatial", layers=0),
    "gru": config(question_encoder="gru"),
}


def batch():
    words = torch.tensor([[3, 4, 5, 6], [7, 8, 0, 0]])
    trees = Trees(
        torch.tensor([[1, -1, 1, 2], [-1, 0, -1, -1]]), torch.tensor([[1, 2, 3, 4], [2, 1, 0, 0]])
    )
    return words, random_images([6, 3]), trees


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=10)
@given(st.permutations(range(6)))
def test_the_order_of_regions_padding_and_the_batch_change_no_answer(name, order):
    model, (words, images, trees) = disturbed(ca_gen.CaGen(MODELS[name], SIZES)), batch()
    expected, close = model(words, images, trees), {"atol": 1e-2, "rtol": 1e-3}
    shuffled = Images(*(part[:, order] for part in images[:3]), images.sizes)
    torch.testing.assert_close(model(words, shuffled, trees), expected, **close)

    alone = Images(*(part[1:, :3] for part in images[:3]), images.sizes[1:])
    by_itself = model(words[1:, :2], alone, Trees(*(part[1:, :2] for part in trees)))
    torch.testing.assert_close(by_itself, expected[1:], **close)


@pytest.mark.parametrize("name", MODELS)
def test_every_weight_gets_a_finite_gradient_in_bfloat16(name):
    torch.manual_seed(0)
    model = ca_gen.CaGen(MODELS[name], SIZES)
    with torch.autocast("cpu", torch.bfloat16):
        model(*batch()).float().square().sum().backward()
    for weight, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), weight
        assert parameter.grad.any() or weight.startswith("score_"), weight


def test_only_a_model_with_a_gcn_reads_the_tree():
    for name, reads in [("implicit", True), ("0 layers", False), ("gru", False)]:
        model, (words, images, trees) = disturbed(ca_gen.CaGen(MODELS[name], SIZES)), batch()
        other = trees._replace(heads=torch.full_like(trees.heads, -1))
        assert model(words, images, trees).equal(model(words, images, other)) != reads
