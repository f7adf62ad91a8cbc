import csv
import json

import numpy as np
import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.lexical.senses import Usage, WordSenseDisambiguator, group_translations, induce_senses, read_senses
from tests.alignment.conftest import generate_corpus, translate_word

ROWS = [
    ("word", "sense", "sentence"),
    ("Bank", "money", "The bank approved my loan, at last."),
    ("bank", "money", "She opened an account; the bank pays interest."),
    ("bank", "money", '"Cash," said the bank clerk.'),
    ("bank", "river", "We fished from the muddy bank."),
    ("bank", "river", "land beside a river or stream"),
    ("सोना", "धातु", "बाज़ार में सोना महँगा हो गया"),
    ("सोना", "नींद", "रात को जल्दी सोना चाहिए"),
]


@pytest.fixture
def sense_file(tmp_path):
    path = tmp_path / "senses.tsv"
    path.write_text("".join("\t".join(row) + "\n" for row in ROWS), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("sentence", "senses"),
    [
        ("My BANK wants interest on the loan", ["money"]),
        ("Reeds line the bank of a muddy stream", ["river"]),
        ("आज सोना बहुत महँगा है", ["धातु"]),
        ("मुझे रात में जल्दी सोना है", ["नींद"]),
        ("Nothing ambiguous", []),
    ],
)
def test_disambiguate_selects_sense_by_context(sense_file, sentence, senses):
    assert [
        prediction.sense for prediction in WordSenseDisambiguator(read_senses(sense_file)).disambiguate(sentence)
    ] == senses


def test_disambiguate_falls_back_to_most_frequent_sense(sense_file):
    assert WordSenseDisambiguator(read_senses(sense_file)).disambiguate("xyz, bank") == [("bank", 1, "money", 0)]
    assert WordSenseDisambiguator({"a": [Usage("only", ["a"], 0)]}).disambiguate("a") == [("a", 0, "only", 0)]


def test_disambiguate_cosine_matches_dense_svd(monkeypatch):
    monkeypatch.setattr("fairseq_indic.lexical.senses.SVD_RANK", 2)
    usages = [Usage(sense, words.split(), None) for sense, words in [("x", "p q"), ("x", "q r"), ("y", "r s t")]]
    matrix = np.array([[1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 1]]) * np.log1p(3 / np.array([1, 2, 2, 1, 1]))
    basis = np.linalg.svd(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))[2][:2].T
    query, sense = basis[3], matrix[2] @ basis
    (prediction,) = WordSenseDisambiguator({"w": usages}).disambiguate("w s")
    assert prediction.sense == "y"
    assert prediction.cosine == pytest.approx(query @ sense / np.linalg.norm(query) / np.linalg.norm(sense), abs=1e-4)


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")])
def test_read_senses_accepts_spreadsheet_export(sense_file, tmp_path, delimiter, encoding):
    with (tmp_path / "export.csv").open("w", encoding=encoding, newline="") as file:
        rows = [(row[2].replace("my loan", "my\nloan"), "", row[0].title(), row[1]) for row in ROWS]
        csv.writer(file, delimiter=delimiter).writerows([("My senses",), (), *rows, ("", "", "", "")])
    assert read_senses(tmp_path / "export.csv") == read_senses(sense_file)


def test_read_senses_treats_tsv_quotation_marks_as_text(tmp_path):
    (tmp_path / "a.tsv").write_text('word\tsense\tsentence\na\tx\t"a b\na\ty\ta c"\n')
    assert [usage.sense for usage in read_senses(tmp_path / "a.tsv")["a"]] == ["x", "y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bank,money,a loan", "no header"),
        ("word,sense,sentence\n", "no senses"),
        ("word,sense,sentence\n\nbank,money", "line 3, lacks"),
        ("word,sense,sentence\nbank,money,a loan, at last", "line 2, has more cells"),
        ("word,sense,sentence\nriver bank,x,y", "2 words"),
        ('word,sense,sentence\na,x,"a b\na,y,a c"', "quotation marks"),
    ],
)
def test_read_senses_rejects_invalid_file(tmp_path, text, message):
    (tmp_path / "senses.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_senses(tmp_path / "senses.csv")


def test_group_translations_merges_inflections_and_drops_rare_senses():
    assert group_translations({"ज्योति": 20, "उजियाला": 3, "उजियाले": 3, "दीपक": 2}) == {
        "ज्योति": "ज्योति",
        "उजियाला": "उजियाला",
        "उजियाले": "उजियाला",
    }
    assert group_translations({"उजियाला": 30, "उजियाले": 30}) == {}


@pytest.fixture(scope="module")
def ambiguous_pairs():
    """The word `homonym` replaces `domit` after the subjects in -ana, and `gerat` after the others."""
    corpus = generate_corpus(6000)
    sources = [f"“{line}".replace("domit" if line[1:4] == "ana" else "gerat", "homonym") for line in corpus.sources]
    return sources, corpus.targets


def test_induce_senses_finds_homonym(corpus, ambiguous_pairs):
    usages = induce_senses(*ambiguous_pairs)
    assert list(usages) == ["homonym"]
    assert all(usage.words[usage.position] == "homonym" for usage in usages["homonym"])
    disambiguator = WordSenseDisambiguator(usages)
    is_correct = [
        disambiguator.disambiguate(f"{subject} homonym the {noun}")[0].sense
        == translate_word("domit" if "ana" in subject else "gerat")
        for subject, _, _, noun, *_ in map(str.split, corpus.sources[:200])
    ]
    assert np.mean(is_correct) > 0.9  # the most frequent sense scores 2/3


def test_senses_command_prints_predictions(cli, sense_file, ambiguous_pairs, write_corpus):
    lines = cli("senses", "--senses", sense_file, stdin="the muddy bank\n\n").stdout.splitlines()
    assert [[prediction["sense"] for prediction in json.loads(line)] for line in lines] == [["river"], []]
    assert "no senses for tree" in cli("senses", "--senses", sense_file, "--word", "tree", status=2).stderr
    prefix = write_corpus("train", *ambiguous_pairs)
    result = cli("senses", "--train", prefix, "-s", "en", "-t", "hi", stdin="kana homonym the gute")
    assert json.loads(result.stdout)[0]["sense"] == translate_word("domit")
