"""Treebanks, and real Stanza: training it, fetching it, and parsing with it."""

import hashlib
import json
import zipfile
from itertools import product

import pandas as pd
import pytest
import stanza
from servers import serve
from stanza.utils.conll import CoNLL

from vlrepro import InputError
from vlrepro.config.machine import Machine
from vlrepro.config.parser import PretrainedParser, TrainedParser
from vlrepro.datasets import conllu
from vlrepro.parsing.download import download_parser
from vlrepro.parsing.questions import parse_questions
from vlrepro.parsing.train import train_parser
from vlrepro.text.trees import encode_trees, label_list, with_parses
from vlrepro.text.words import encode, word_list

pytestmark = pytest.mark.xdist_group("parsing")  # one process trains the parser

MACHINE = Machine(threads=1, mem_mb=1)


def row(id_, form, tag="_", head="_", label="_", joined=False):
    misc = "SpaceAfter=No" if joined else "_"
    return f"{id_}\t{form}\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t{misc}\n"


def sentence(colour, thing, place):
    """ "Isn't the red-ish dog du park?", with a contraction, a hyphen and French "de le"."""
    return "".join(
        [
            row("1-2", "Isn't"),
            *(row(1, "Is", "AUX", 10, "cop"), row(2, "n't", "PART", 10, "advmod")),
            row(3, "the", "DET", 7, "det"),
            *(row(4, colour, "ADJ", 7, "amod", True), row(5, "-", "PUNCT", 4, "punct", True)),
            *(row(6, "ish", "X", 4, "dep"), row(7, thing, "NOUN", 10, "nsubj:pass")),
            *(row("8-9", "du"), row(8, "de", "ADP", 10, "case"), row(9, "le", "DET", 10, "det")),
            *(row("9.1", "gone"), row(10, place, "NOUN", 0, "root", True)),
            row(11, "?", "PUNCT", 10, "punct") + "\n",
        ]
    )


WORDS = (["red", "tan", "blue", "pink"], ["dog", "cat", "horse", "man"], ["park", "zoo", "lake"])
SENTENCES = [sentence(*words) for words in product(*WORDS)]


def test_a_sentence_keeps_its_words_and_its_text():
    (found,) = conllu.parse("# a comment\n" + SENTENCES[0], "t")
    assert conllu.text_of(found) == "Isn't the red-ish dog du park?"
    assert [len(token.words) for token in found] == [1, 1, 1, 1, 1, 1, 1, 2, 1, 1]
    assert conllu.words_of(found)[6] == ("dog", "dog", "NOUN", 10, "nsubj")
    assert list(conllu.parse(conllu.serialise([found]), "t")) == [found]


def test_real_treebanks_read_as_stanza_reads_them(shared):
    path, member = shared / "mirror/ud/ud-english.zip", "en_ewt-ud-test.conllu"
    theirs = CoNLL.conll2doc(input_str=zipfile.ZipFile(path).read(member).decode()).sentences
    ours = conllu.read_treebank(path, [member])
    assert [[(w.form, w.head, w.label) for w in conllu.words_of(s)] for s in ours] == [
        [(w.text, w.head, w.deprel.split(":")[0]) for w in s.words] for s in theirs
    ]
    assert [conllu.text_of(s).split() for s in ours] == [s.text.split() for s in theirs]


def test_a_treebank_saved_on_windows(tmp_path):
    text = "\n\n" + SENTENCES[0] + " \n\n" + SENTENCES[1].rstrip()
    (tmp_path / "A-Train.CONLLU").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    found = conllu.read_treebank(tmp_path, ["*-train.conllu"])
    assert found == list(conllu.parse("".join(SENTENCES[:2]), "t"))
    with pytest.raises(InputError, match=r"\*-test\.conllu; it holds A-Train"):
        conllu.read_treebank(tmp_path, ["*-test.conllu"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3\tthe\t", "3 the ", "line 4: expected 10 filled columns"),
        ("3\tthe", "4\tthe", "line 4: expected word 3"),
        ("7\tdet", "_\tdet", "line 4: a word needs"),
        ("7\tdet", "3\tdet", "line 1: the heads"),
        ("7\tdet", "0\tdet", "line 1: the heads"),
        ("7\tdet", "99\tdet", "line 1: the heads"),
    ],
)
def test_a_bad_treebank_is_refused_by_line(old, new, message):
    with pytest.raises(InputError, match=f"bank, {message}"):
        list(conllu.parse(SENTENCES[0].replace(old, new), "bank"))


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    treebank, out = tmp_path_factory.mktemp("treebank"), tmp_path_factory.mktemp("parser")
    (treebank / "x-train.conllu").write_text("".join(SENTENCES[:40]))
    (treebank / "x-test.conllu").write_text("".join(SENTENCES[35:]))
    train_parser(out, treebank, TrainedParser(kind="trained", width=32, steps=80), MACHINE)
    return out


def test_a_trained_parser_is_scored_on_sentences_that_it_never_saw(parser):
    found = json.loads((parser / "parser.json").read_text())
    assert found["held_out_sentences"] == 8
    assert 90 <= found["las"] <= found["uas"] <= 100


def parse(parser, folder, questions, shards=1, batch_size=100):
    table = pd.DataFrame({"question_id": range(100, 100 + len(questions)), "question": questions})
    table[:1].to_parquet(folder / "train.parquet")
    table[1:].to_parquet(folder / "val.parquet")
    outs = [folder / f"{shard} of {shards}" for shard in range(shards)]
    for shard, out in enumerate(outs):
        out.mkdir()
        parse_questions(
            out, sorted(folder.glob("*.parquet")), parser, shard, shards, batch_size, MACHINE
        )
    return with_parses(table, outs), outs


QUESTIONS = [
    "Isn't the tan-ish cat du zoo?",
    "Isn't the red-ish man du lake? Isn't the blue-ish dog du park?",
    "Isn't  the tan-ish\n\ncat du zoo? ",
    "Isn't the tan-ish cat du zoo?",
    "?",
    "What's that? It’s a T-shirt, isn't it...\u200b 100% $5 #1 😀",
]


def test_tokens_and_nodes_line_up_in_one_tree_per_question(parser, tmp_path):
    table, outs = parse(parser, tmp_path, QUESTIONS, shards=2, batch_size=1)
    assert sum(len(pd.read_parquet(out / "parses.parquet")) for out in outs) == 4
    assert " ".join(table.tokens[0]) == "Is n't the tan - ish cat de le zoo ?"
    assert list(table.heads[0]) == [10, 10, 7, 7, 4, 4, 10, 10, 10, 0, 10]
    assert list(table.tokens[2]) == list(table.tokens[0])
    assert len(table.tokens[1]) == 22
    assert "".join(table.tokens[5]).replace(" ", "") == QUESTIONS[5].replace(" ", "").replace(
        "\u200b", ""
    )
    for tokens, heads, labels in zip(table.tokens, table.heads, table.labels, strict=True):
        assert len(tokens) == len(heads) == len(labels)
        assert conllu.is_tree(list(heads))
    together, _ = parse(parser, tmp_path, QUESTIONS)
    assert [*map(list, together.heads)] == [*map(list, table.heads)]

    words, labels = word_list(table), label_list(table)
    for limit in (8, 32):
        indices, (heads, arcs) = encode(table, words, limit), encode_trees(table, labels, limit)
        assert indices.shape == heads.shape == arcs.shape
        for number, question in table.iterrows():
            kept = min(limit, len(question.tokens))
            assert [words[i] for i in indices[number] if i] == [
                t.lower() for t in question.tokens[:kept]
            ]
            assert [labels[i] for i in arcs[number, :kept]] == list(question.labels[:kept])
            expected = [head - 1 if head <= kept else -1 for head in question.heads[:kept]]
            assert list(heads[number]) == expected + [-1] * (heads.shape[1] - kept)
    assert list(encode_trees(table, labels, 8)[0][0]) == [-1, -1, 6, 6, 3, 3, -1, -1]


@pytest.mark.parametrize("empty", ["", " \n", "\u200b\x00"])
def test_an_empty_question_is_refused_by_its_id(parser, tmp_path, empty):
    with pytest.raises(InputError, match="question 101 has no visible text"):
        parse(parser, tmp_path, ["Is it?", empty])


def published(parser):
    """The trained models, laid out as Stanza publishes its own."""
    models = {path.parent.name: path.read_bytes() for path in parser.glob("en/*/trained.pt")}
    listing = {
        name: {"ours": {"md5": hashlib.md5(data).hexdigest()}} for name, data in models.items()
    }
    listing["packages"] = {"default": dict.fromkeys(models, "ours")}
    version = stanza.__resources_version__
    files = {f"/en/{version}/{name}/ours.pt": data for name, data in models.items()}
    return files | {f"/resources_{version}.json": json.dumps({"en": listing}).encode()}


def pretrained(server, **changes):
    model_url = server.url + "/{lang}/{resources_version}/{filename}"
    return PretrainedParser(
        kind="pretrained", resources_url=server.url, model_url=model_url, **changes
    )


def test_downloaded_models_parse_with_no_network(parser, tmp_path, monkeypatch):
    with serve(files := published(parser)) as server:
        download_parser(tmp_path / "parser", pretrained(server))
    assert {path for path, _ in server.requests} == set(files)
    assert "pretrained (en, default)" in (tmp_path / "parser/parser.json").read_text()

    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was tried"))
    table, _ = parse(tmp_path / "parser", tmp_path, QUESTIONS[:2])
    assert " ".join(table.tokens[0]) == "Is n't the tan - ish cat de le zoo ?"


def test_a_damaged_model_or_an_unknown_package_is_an_error(parser, tmp_path):
    files = published(parser)
    files[f"/en/{stanza.__resources_version__}/pos/ours.pt"] = b"<html>"
    with serve(files) as server:
        for changes, message in [
            ({}, "md5"),
            ({"package": "x"}, "no depparse"),
            ({"language": "fr"}, "fr"),
        ]:
            with pytest.raises(InputError, match=f"cannot download Stanza's models.*{message}"):
                download_parser(tmp_path, pretrained(server, **changes))
    assert not (tmp_path / "parser.json").exists()
