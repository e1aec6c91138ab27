"""The real extractors' code, on tiny networks with random weights."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

from vlrepro import FeatureStore, InputError
from vlrepro.config.features import BackboneGrid, DetectedRegions
from vlrepro.config.machine import Machine
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.images import decode
from vlrepro.features.grids import extract_grids
from vlrepro.features.pooling import cell_boxes, pool_boxes, pool_cells
from vlrepro.features.regions import extract_regions

pytestmark = pytest.mark.xdist_group("extraction")  # one process imports the two libraries

REGIONS = DetectedRegions(extractor="detr", regions=5, short_side=64, long_side=96)
GRID = BackboneGrid(extractor="timm", cells=2, side=64)


def picture(size, mode="RGB", kind="JPEG", **options):
    noise = np.random.default_rng(size).integers(0, 255, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).convert(mode).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: a quarter turn
    return picture((90, 60), exif=exif)


def blank():
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


PICTURES = [
    *(picture((96, 64)), picture((120, 80)), picture((64, 64), "L"), picture((70, 50), "CMYK")),
    *(picture((50, 70), "RGBA", "PNG"), picture((8, 8)), picture((900, 3)), turned(), blank()),
]


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 24], depths=[1] * 4)
    sizes = {f"{half}_{k}": v for half in ("encoder", "decoder") for k, v in TINY.items()}
    config = DetrConfig(
        backbone_config=backbone, d_model=16, num_queries=9, num_labels=4, init_std=0.5, **sizes
    )
    folder = tmp_path_factory.mktemp("detr")
    model = DetrForObjectDetection(config)
    for buffer in model.model.backbone.buffers():  # of its norms, which would else do nothing
        buffer.uniform_(0.2, 0.4)
    model.save_pretrained(folder)
    DetrImageProcessor().save_pretrained(folder)
    return folder


TINY = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("timm")
    model = timm.create_model("test_resnet")
    save_file(model.state_dict(), folder / "model.safetensors")
    description = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(description))
    return folder


@pytest.fixture
def run(tmp_path):
    members = [f"train2014/{number}.jpg" for number in range(len(PICTURES))]
    write_archive(tmp_path / "all.zip", zip(members, PICTURES, strict=True))
    pd.DataFrame({"image_id": range(len(members)), "member": members}).to_parquet(tmp_path / "list")

    def extracted(config, weights, shards=1):
        """Each image's stored arrays, by id."""
        function = extract_regions if config.extractor == "detr" else extract_grids
        share = {"images": tmp_path / "list", "shards": shards}
        share["archives"] = [tmp_path / "all.zip"]
        folders = [tmp_path / f"{shard} of {shards}" for shard in range(shards)]
        for shard, folder in enumerate(folders):
            function(folder, config, weights, Machine(threads=1, mem_mb=1), shard=shard, **share)
        store = FeatureStore([folder / "shard.h5" for folder in folders])
        images = (store.image(id_)._asdict() for id_ in store.image_ids)
        return {i["image_id"]: {k: v for k, v in i.items() if v is not None} for i in images}

    return extracted


@pytest.mark.parametrize(("config", "weights", "rows"), [(REGIONS, "detr", 5), (GRID, "resnet", 4)])
def test_any_image_gives_the_same_features_in_any_batch(request, run, config, weights, rows):
    weights = request.getfixturevalue(weights)
    together = run(config, weights)
    apart = run(config.model_copy(update={"batch_size": 1}), weights, shards=3)
    assert sorted(together) == sorted(apart) == list(range(len(PICTURES)))
    assert list(together[7]["size"]) == [60, 90]
    for id_, arrays in together.items():
        assert len(arrays["features"]) == rows
        assert np.isfinite(arrays["features"]).all()
        for name, values in arrays.items():
            np.testing.assert_allclose(values, apart[id_][name], atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("config", "weights"), [(REGIONS, "detr"), (GRID, "resnet")])
def test_half_precision_changes_features_only_by_rounding(request, run, config, weights):
    weights = request.getfixturevalue(weights)
    full = run(config, weights)[0]["features"].astype(float)
    half = run(config.model_copy(update={"precision": "float16"}), weights)[0]["features"]
    assert 0 < np.linalg.norm(half - full) < 0.02 * np.linalg.norm(full)


def test_regions_are_transformers_own_surest_detections(run, detr):
    ours = run(REGIONS, detr)[0]
    processor = DetrImageProcessor.from_pretrained(detr, do_resize=False)
    with torch.no_grad():
        output = DetrForObjectDetection.from_pretrained(detr)(
            **processor(decode(PICTURES[0]), return_tensors="pt")
        )
    (theirs,) = processor.post_process_object_detection(output, 0, target_sizes=[(1, 1)])
    surest = theirs["scores"].argsort(descending=True)[:5]
    np.testing.assert_allclose(ours["boxes"], theirs["boxes"][surest].clamp(0, 1), atol=1e-4)
    np.testing.assert_allclose(ours["classes"][:, :-1].max(1), theirs["scores"][surest], atol=1e-3)
    np.testing.assert_allclose(ours["classes"].sum(1), 1, atol=2e-3)
    assert ours["features"].shape == (5, 24)


def test_grids_are_timms_own_feature_map(run, resnet):
    model = timm.create_model(f"local-dir:{resnet}", pretrained=True).eval()
    recipe = timm.data.resolve_model_data_config(model) | {"input_size": (3, 64, 64), "crop_pct": 1}
    pixels = timm.data.create_transform(**recipe)(decode(PICTURES[2]))
    with torch.no_grad():
        expected = model.forward_features(pixels[None])[0]
    ours = run(GRID, resnet)[2]["features"]
    np.testing.assert_allclose(ours[1], expected[:, 0, 1], atol=2e-3, rtol=2e-3)


def test_a_box_and_a_cell_pool_the_part_of_the_map_that_they_cover():
    across, down = torch.meshgrid(
        (torch.arange(12) + 0.5) / 12, (torch.arange(6) + 0.5) / 6, indexing="xy"
    )
    maps = torch.stack([across, down])[None]  # each place holds its own coordinates
    (pooled,) = pool_boxes(maps, [torch.tensor([[0.6, 0.2, 0.8, 0.6], [0.3, 0.5, 0.3, 0.5]])])
    torch.testing.assert_close(pooled, torch.tensor([[0.7, 0.4], [0.3, 0.5]]))
    last_centres = cell_boxes(3)[:, 2:] - torch.tensor([0.5 / 12, 0.5 / 6])
    torch.testing.assert_close(pool_cells(maps, 3)[0], last_centres)


def test_settings_and_weights_that_do_not_fit_are_refused(run, detr, resnet, tmp_path):
    for config, weights, message in [
        (REGIONS, resnet, "cannot be loaded as a DETR"),
        (GRID, detr, "cannot be loaded as a timm"),
        (REGIONS.model_copy(update={"regions": 10}), detr, "proposes 9 boxes"),
        (GRID.model_copy(update={"cells": 8}), resnet, "Raise `side`"),
    ]:
        with pytest.raises(InputError, match=message):
            run(config, weights)

    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_bytes((detr / name).read_bytes())
    weights = load_file(detr / "model.safetensors")
    del weights["class_labels_classifier.bias"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lack class_labels_classifier\.bias"):
        run(REGIONS, tmp_path)
