"""The official addresses and checksums. `sources` in params.yaml overrides an entry by its name."""

from typing import NamedTuple

from vlrepro.config.data import Source

COCO = "http://images.cocodataset.org"
VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
REFCOCO = "https://bvisionweb1.cs.unc.edu/licheng/referit/data/refcoco+.zip"
WAYBACK = "https://web.archive.org/web/20220413011656/"
# The sources of each dataset that only the user can get. They count as there once in `sources`.
GATED = {"flickr30k": ("flickr30k-images",), "vcr": ("vcr", "vcr-images")}


class Entry(NamedTuple):
    path: str  # within a mirror, and within the download folder
    source: Source | None


def _vqa(archive: str) -> Entry:
    return Entry(f"vqa/{archive}", Source(urls=[f"{VQA}/{archive}"]))  # no checksum is published


MANIFEST = {
    "coco-train": Entry(
        "coco/train2014.zip",
        Source(
            urls=[f"{COCO}/zips/train2014.zip"],
            sha256="ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
        ),
    ),
    "coco-val": Entry(
        "coco/val2014.zip",
        Source(
            urls=[f"{COCO}/zips/val2014.zip"],
            sha256="fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0",
        ),
    ),
    "coco-annotations": Entry(
        "coco/annotations_trainval2014.zip",
        Source(
            urls=[f"{COCO}/annotations/annotations_trainval2014.zip"],
            sha256="031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
        ),
    ),
    # Not a file: the addresses under which train2014/ and val2014/ hold the images one by one.
    "coco-photographs": Entry("coco", Source(urls=[COCO])),
    "vqa-train-questions": _vqa("v2_Questions_Train_mscoco.zip"),
    "vqa-train-annotations": _vqa("v2_Annotations_Train_mscoco.zip"),
    "vqa-val-questions": _vqa("v2_Questions_Val_mscoco.zip"),
    "vqa-val-annotations": _vqa("v2_Annotations_Val_mscoco.zip"),
    "karpathy": Entry(
        "karpathy/caption_datasets.zip",
        Source(
            urls=["https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip"],
            sha256="4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817",
        ),
    ),
    "refcoco": Entry("refcoco/refcoco+.zip", Source(urls=[WAYBACK + REFCOCO, REFCOCO])),
    "conceptual-captions": Entry(
        "conceptual-captions/GCC-training.tsv",
        Source(urls=["https://storage.googleapis.com/gcc-data/Train/GCC-training.tsv"]),
    ),
    "flickr30k-images": Entry("flickr30k/flickr30k-images.zip", None),
    "vcr": Entry("vcr/vcr1annots.zip", None),
    "vcr-images": Entry("vcr/vcr1images.zip", None),
    "treebank": Entry("ud/ud-english.zip", None),  # to train a parser on
    "glove": Entry(
        "glove/glove.6B.zip",
        Source(
            urls=[
                "https://nlp.stanford.edu/data/glove.6B.zip",
                "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip",
            ],
            sha256="617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
        ),
    ),
}
