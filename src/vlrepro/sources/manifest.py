"""Every source, with its addresses, checksum, size and terms.

`sources` in params.yaml overrides an entry by its name. One with no checksum here is pinned when it
is first downloaded. One with no address is dead or gated, and only the user can supply it.
"""

from typing import NamedTuple

from vlrepro.config.data import Source

COCO = "http://images.cocodataset.org"
VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
LXMERT = "https://nlp.cs.unc.edu/data/lxmert_data/mscoco_imgfeat"
REFCOCO = "https://bvisionweb1.cs.unc.edu/licheng/referit/data/refcoco+.zip"
WAYBACK = "https://web.archive.org/web/20220413011656/"
GB, MB = 10**9, 10**6

COCO_TERMS = "annotations CC BY 4.0; photographs keep their Flickr terms"
ASK = "none are recorded here; see its own page"
BOTTOM_UP_TERMS = "MIT, for the original release"
EXTRACT = "Or set `published_features: false` in params.yaml, to extract features instead."

# The sources that only the user can get, by what needs them. They count as there once in `sources`.
GATED = {
    "flickr30k": ("flickr30k-images",),
    "vcr": ("vcr", "vcr-images"),
    "bottom-up": ("bottom-up",),
    "bottom-up-test": ("bottom-up-test",),
}


class Entry(NamedTuple):
    path: str  # within a mirror, and within the download folder
    source: Source | None
    terms: str
    size: int | None = None  # bytes: as published, and so sometimes rounded
    core: bool = True  # whether the sample needs it, and so every mirror must have it
    otherwise: str = ""  # what to do if it cannot be had


def _coco(folder: str, file: str, size: int, sha256: str) -> Entry:
    source = Source(urls=[f"{COCO}/{folder}/{file}"], sha256=sha256)
    return Entry(f"coco/{file}", source, COCO_TERMS, size, core="test" not in file)


def _vqa(file: str) -> Entry:
    return Entry(f"vqa/{file}", Source(urls=[f"{VQA}/{file}"]), ASK, core="Test" not in file)


def _genome(file: str) -> Entry:
    return Entry(f"visual-genome/{file}", Source(urls=[f"{GENOME}/{file}"]), ASK, core=False)


def _features(path: str, url: str | None, terms: str, size: int | None) -> Entry:
    source = Source(urls=[url]) if url else None
    return Entry(f"features/{path}", source, terms, size, core=False, otherwise=EXTRACT)


def _lxmert(file: str, size: int | None) -> Entry:
    return _features(file, f"{LXMERT}/{file}", BOTTOM_UP_TERMS, size)


def _supplied(path: str, terms: str) -> Entry:
    return Entry(path, None, terms, core=False)


MANIFEST = {
    "coco-train": _coco(
        "zips",
        "train2014.zip",
        13_510_573_713,
        "ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
    ),
    "coco-val": _coco(
        "zips",
        "val2014.zip",
        6_645_013_297,
        "fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0",
    ),
    "coco-annotations": _coco(
        "annotations",
        "annotations_trainval2014.zip",
        252_872_794,
        "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
    ),
    "coco-test": _coco(
        "zips",
        "test2015.zip",
        13_270_587_935,
        "1a2aa896b81140a850a78fa8bff07d455698d2abf364ff05721763458a8101ca",
    ),
    "coco-test-info": _coco(
        "annotations",
        "image_info_test2015.zip",
        1_887_164,
        "cf400242f8497257fb8a3e369bc766491f4a7e42625fb3d72555504e9a8c3b18",
    ),
    # Not a file: the addresses under which train2014/ and val2014/ hold the images one by one.
    "coco-photographs": Entry("coco", Source(urls=[COCO]), COCO_TERMS, core=False),
    "vqa-train-questions": _vqa("v2_Questions_Train_mscoco.zip"),
    "vqa-train-annotations": _vqa("v2_Annotations_Train_mscoco.zip"),
    "vqa-val-questions": _vqa("v2_Questions_Val_mscoco.zip"),
    "vqa-val-annotations": _vqa("v2_Annotations_Val_mscoco.zip"),
    "vqa-test-questions": _vqa("v2_Questions_Test_mscoco.zip"),
    "genome-questions": _genome("question_answers.json.zip"),
    "genome-images": _genome("image_data.json.zip"),
    "karpathy": Entry(
        "karpathy/caption_datasets.zip",
        Source(
            urls=["https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip"],
            sha256="4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817",
        ),
        "those of COCO's and Flickr30k's captions",
        36_745_453,
    ),
    "refcoco": Entry("refcoco/refcoco+.zip", Source(urls=[WAYBACK + REFCOCO, REFCOCO]), ASK),
    "conceptual-captions": Entry(
        "conceptual-captions/GCC-training.tsv",
        Source(urls=["https://storage.googleapis.com/gcc-data/Train/GCC-training.tsv"]),
        "free for any use; the images belong to their hosts",
        core=False,
    ),
    "glove": Entry(
        "glove/glove.6B.zip",
        Source(
            urls=[
                "https://nlp.stanford.edu/data/glove.6B.zip",
                "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip",
            ],
            sha256="617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
        ),
        "public domain (PDDL)",
        822 * MB,
    ),
    "lxmert-train": _lxmert("train2014_obj36.zip", 17 * GB),
    "lxmert-val": _lxmert("val2014_obj36.zip", 8 * GB),
    "lxmert-test": _lxmert("test2015_obj36.zip", None),
    "bottom-up": _features("trainval_36.zip", None, BOTTOM_UP_TERMS, 25 * GB),
    "bottom-up-test": _features("test2015_36.zip", None, BOTTOM_UP_TERMS, 17 * GB),
    "x-152": _features(
        "X-152-features.tgz",
        "https://dl.fbaipublicfiles.com/grid-feats-vqa/X-152/X-152-features.tgz",
        "Apache 2.0, for the code that made them",
        None,
    ),
    "flickr30k-images": _supplied(
        "flickr30k/flickr30k-images.zip", "non-commercial research and education only"
    ),
    "vcr": _supplied("vcr/vcr1annots.zip", "to be accepted at visualcommonsense.com"),
    "vcr-images": _supplied("vcr/vcr1images.zip", "to be accepted at visualcommonsense.com"),
    "treebank": _supplied("ud/ud-english.zip", "each treebank's own"),  # to train a parser on
}
