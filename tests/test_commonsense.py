"""VC R-CNN, and the Karpathy split that bounds what it may see."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from vlrepro.commonsense.backbone import STAGES, ResNet
from vlrepro.commonsense.confounders import make_confounders
from vlrepro.commonsense.extraction import extract_commonsense
from vlrepro.commonsense.objects import Objects
from vlrepro.commonsense.training import train
from vlrepro.config.captions import CaptionCounts
from vlrepro.config.commonsense import Backbone, Commonsense, VcRcnnConfig
from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.datasets import coco, karpathy
from vlrepro.datasets.archives import write_archive
from vlrepro.errors import InputError
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.files import read_json
from vlrepro.models.vc_rcnn import BoxFeatures, Intervention
from vlrepro.text.captions import prepare
from vlrepro.training.optimiser import ramp

MACHINE = Machine(threads=1, mem_mb=1)
CAPTION_SPLITS = ("train", "val", "test")
CONFIG = Commonsense(
    backbone=Backbone(model=None, short_side=64, long_side=64),
    model=VcRcnnConfig(pyramid_width=4, width=16),
    training=Training(
        epochs=1, batch_size=16, rate=0.01, optimiser="sgd", ramp_steps=2, ramp_from=0.5
    ),
)


def test_the_loss_is_its_equations():
    torch.manual_seed(0)
    z, prior = torch.randn(4, 5), torch.tensor([0.4, 0.3, 0.2, 0.1])
    model = Intervention(6, z, prior)
    for weight in model.parameters():
        torch.nn.init.normal_(weight)
    x, classes = torch.randn(6, 6, requires_grad=True), torch.tensor([0, 3, 3, 1, 2, 0])
    expected = sum(F.cross_entropy(model.own_class(x[i]), classes[i]) for i in range(6)) / 6
    context = torch.cat([model.of_x.weight, model.of_e.weight], 1)
    for boxes in ([0, 1, 2], [3], [4, 5]):
        for i, j in ((i, j) for i in boxes for j in boxes if i != j):
            a = torch.stack([model.w_y(x[j]) @ model.w_z(row) / math.sqrt(6) for row in z]).softmax(
                0
            )
            e = sum(a[c] * prior[c] * z[c] for c in range(4))
            logits = context @ torch.cat([x[i], e]) + model.of_x.bias
            expected = expected + F.cross_entropy(logits, classes[j]) / len(boxes) ** 2
    loss = model(x, classes, torch.tensor([0, 0, 0, 1, 2, 2]))
    torch.testing.assert_close(loss, expected)
    wrt = [x, *model.parameters()]
    torch.testing.assert_close(torch.autograd.grad(loss, wrt), torch.autograd.grad(expected, wrt))


def test_at_the_papers_size_the_stem_and_the_norms_stay_fixed():
    with torch.device("meta"):
        backbone = timm.create_model("resnet101", **STAGES)
        model = BoxFeatures(VcRcnnConfig(), backbone, backbone.feature_info.channels())
    trained = {name for name, weight in backbone.named_parameters() if weight.requires_grad}
    assert len(trained) == 3 * (4 + 23 + 3) + 3  # each block's convolutions, and the shortcuts
    assert not any("bn" in name or name.startswith(("conv1", "layer1")) for name in trained)
    assert [layer.weight.shape for layer in model.head[1::2]] == [(1024, 256 * 49), (1024, 1024)]


def test_the_rate_climbs_step_by_step():
    assert [ramp(CONFIG.training, step, 4) for step in range(4)] == [0.5, 0.75, 1, 1]


@pytest.fixture
def data(demo_archives, tmp_path):
    coco.tabulate(tmp_path, demo_archives / "annotations_trainval2014.zip")
    karpathy.tabulate(tmp_path, demo_archives / "caption_datasets.zip", None, 0)
    return {
        "captions": tmp_path / "train.parquet",
        "objects": tmp_path / "objects.parquet",
        "images": tmp_path / "images.parquet",
        "archives": [demo_archives / f"{split}2014.zip" for split in ("train", "val")],
    }


def trained(folder, data):
    folder.mkdir()
    make_confounders(folder, CONFIG.backbone, MACHINE, **data)
    train(folder, folder / "confounders.safetensors", CONFIG, MACHINE, **data)
    return folder / "vc-rcnn.safetensors"


def test_boxes_of_val_and_test_change_nothing(data, tmp_path):
    one = load_file(trained(tmp_path / "one", data))
    objects = pd.read_parquet(data["objects"])
    seen = objects.image_id.isin(pd.read_parquet(data["captions"]).image_id)
    shares = objects[seen].category_id.value_counts(normalize=True).sort_index()
    assert one["intervention.prior"].tolist() == pytest.approx(shares.tolist())
    assert not seen.all()
    objects.loc[~seen, ["category_id", "x1"]] = 77, 0.0
    objects.to_parquet(data["objects"])
    torch.testing.assert_close(load_file(trained(tmp_path / "other", data)), one, atol=0, rtol=0)


def test_a_mirrored_image_takes_its_boxes_along(data):
    objects = Objects(ResNet(CONFIG.backbone, None), **data)
    plain = objects.batch(torch.tensor([0]))
    objects.epoch = 1
    mirrored = objects.batch(torch.tensor([0]))
    for boxes in zip(plain.boxes.round().int(), mirrored.boxes.round().int(), strict=True):
        one, other = (
            b.pixels[0, y1:y2, x1:x2]
            for b, (x1, y1, x2, y2) in zip((plain, mirrored), boxes, strict=True)
        )
        assert one.equal(other.flip(1))


def test_features_match_any_stores_boxes_row_for_row(data, tmp_path):
    weights, ids = trained(tmp_path / "model", data), pd.read_parquet(data["images"]).image_id
    boxes = np.array([[0, 0, 1, 1], [0.5, 0.5, 0.5, 0.5], [0.1, 0.2, 0.4, 0.9], [0, 0, 0.3, 0.3]])

    def extracted(name, order, batch_size):
        images = (
            StoredImage(i, (64, 64), np.ones((len(order), 2)), boxes[order]) for i in ids[::-1]
        )
        write_shard(tmp_path / f"{name}.h5", images, {"extractor": name})
        config = CONFIG.model_copy(update={"batch_size": batch_size})
        share = {"images": data["images"], "archives": data["archives"], "shard": 0, "shards": 1}
        extract_commonsense(
            tmp_path / name, config, weights, [tmp_path / f"{name}.h5"], MACHINE, **share
        )
        return FeatureStore([tmp_path / name / "shard.h5"])

    whole, some = extracted("whole", [0, 1, 2, 3], 8), extracted("some", [3, 1, 2], 1)
    assert some.identity["boxes_of"] == {"extractor": "some"}
    for id_ in ids:
        features = whole.image(id_).features
        assert len(np.unique(features, axis=0)) == 4
        np.testing.assert_allclose(
            some.image(id_).features, features[[3, 1, 2]], atol=1e-3, rtol=2e-3
        )
        np.testing.assert_allclose(some.image(id_).boxes, boxes[[3, 1, 2]], atol=1e-7)


def test_the_real_split_counts_restval_as_training(shared, tmp_path):
    def ids(images):
        karpathy.tabulate(tmp_path, shared / "mirror/karpathy/caption_datasets.zip", images, 0)
        return [set(pd.read_parquet(tmp_path / f"{s}.parquet").image_id) for s in CAPTION_SPLITS]

    assert list(map(len, ids(None))) == [687 + 1286, 205, 234]
    small, large = (ids(CaptionCounts(train=n, val=n, test=n)) for n in (5, 50))
    assert all(len(one) == 5 and one < other for one, other in zip(small, large, strict=True))


def test_words_come_from_training_captions_alone(tmp_path):
    pd.DataFrame({"tokens": [[["a", "Dog"], ["a", "cat"]], [["dog"]]]}).to_parquet(tmp_path / "t")
    prepare(tmp_path, tmp_path / "t", min_word_count=2)
    assert read_json(tmp_path / "words.json", list)[4:] == ["a", "dog"]
    with pytest.raises(InputError, match="min_word_count"):
        prepare(tmp_path, tmp_path / "t", min_word_count=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cocoid": 5}, "repeats 1 image id"),
        ({"split": "dev"}, r"images\[0\].split"),
        ({"sentences": []}, r"images\[0\].sentences"),
        ({"sentences": [{"raw": ".", "tokens": []}]}, r"sentences\[0\].tokens"),
        ({"split": "val"}, "has 1 train image"),
    ],
)
def test_a_wrong_split_file_is_refused_with_its_place(tmp_path, change, message):
    sentences = [{"raw": "A dog.", "tokens": ["a", "dog"]}]
    images = [
        {"cocoid": n, "split": CAPTION_SPLITS[n // 2], "sentences": sentences} for n in range(6)
    ]
    images[0] |= change
    write_archive(tmp_path / "k.zip", [(karpathy.MEMBER, json.dumps({"images": images}).encode())])
    with pytest.raises(InputError, match=f"dataset_coco.json in .*{message}"):
        karpathy.tabulate(tmp_path, tmp_path / "k.zip", None, 0)
