"""Texts as BERT's word pieces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

MARKS = PAD, UNK, CLS, SEP, MASK = "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"
AT_ONCE = 10_000


def encode(
    texts: Sequence[str] | Sequence[tuple[str, str]], words: Sequence[str], limit: int
) -> NDArray[np.int32]:
    """(texts, T): [CLS] text [SEP], or [CLS] one [SEP] other [SEP] with the longer one cut first.

    The marks are not registered as tokens, so "[SEP]" in a text stays text.
    """
    index = {word: number for number, word in enumerate(words)}
    tokenizer = Tokenizer(models.WordPiece(index, unk_token=UNK))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase="A" not in index)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing((SEP, index[SEP]), (CLS, index[CLS]))
    tokenizer.enable_truncation(limit)
    tokenizer.enable_padding(length=limit)
    tokens = np.zeros((len(texts), limit), np.int32)
    for start in range(0, len(texts), AT_ONCE):
        encoded = tokenizer.encode_batch_fast(list(texts[start : start + AT_ONCE]))
        tokens[start : start + AT_ONCE] = [one.ids for one in encoded]
    return np.ascontiguousarray(tokens[:, tokens.any(0)])
