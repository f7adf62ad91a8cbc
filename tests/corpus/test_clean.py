import csv
import json
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic import UserError, clean
from fairseq_indic.corpus.settings import CleanSettings, ReadSettings
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.simplification import Simplification


def read_removed_rows(directory):
    with (directory / "removed.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, dialect="excel-tab"))


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out"


LABELED_PAIRS = [
    ("This is my house.", "यह मेरा घर है।", None),
    ("this is my  house", "यह मेरा घर है", "duplicate"),
    ("This is my house.", "यह मेरा मकान है।", None),
    ("work", "काम", None),
    ("work", "कम", None),
    ("It costs 3.5", "दाम 3.5 है", None),
    ("It costs 35", "दाम 35 है", None),
    ("2024", "2024", None),
    ("aunt", "पिता की बहन", None),
    ("Connect my Bluetooth headphones", "Bluetooth headphones connect करो", None),
    ("How do you say नमस्ते?", "नमस्ते कैसे कहते हैं?", None),
    ("Nothing came back", " ", "empty"),
    ("", "", "empty"),
    ("...", "।", "empty"),
    ("word " * 251, "शब्द " * 251, "overlong"),
    ("x" * 60_000, "क", "overlong"),
    ("Save the file.", "save the file", "untranslated"),
    ("Come here", "இங்கே வா", "wrong-script"),
    ("Come here", "yahan aao", "wrong-script"),
    ("यहाँ आओ", "Come here", "wrong-script"),
    ("Yes", "हाँ, और उसके बाद हम सब बाज़ार जाकर बहुत सारे फल खरीदेंगे।", "length-ratio"),
    ("A HELD-OUT sentence!", "कोई और अनुवाद", "overlap"),
    ("Another translation", "परीक्षा का वाक्य", "overlap"),
    ("From a benchmark", "मानक से", "overlap"),
]


def test_clean_keeps_or_lists_every_pair_with_its_reason(write_corpus, read_pairs, phrases, output_path, tmp_path):
    valid = [("A held-out sentence.", "अलग रखा वाक्य।"), ("", ""), ("OK", "OK"), ("OK", "OK"), ("one", "एक")]
    (tmp_path / "benchmark.txt").write_text("मानक से।\n", encoding="utf-8")
    report = clean(
        "English",
        "hin_Deva",
        [
            write_corpus(phrases, "phrases"),
            write_corpus(LABELED_PAIRS + [(*pair, "") for pair in phrases[:30]], "labeled"),
        ],
        output_path,
        valid=write_corpus(valid, "dev"),
        test=write_corpus([("A test sentence", "परीक्षा का वाक्य।")], "test"),
        exclude=tmp_path / "benchmark.txt",
    )
    reasons = [reason for *_, reason in LABELED_PAIRS] + ["duplicate"] * 30
    assert [(row["file"], int(row["line"]), row["reason"]) for row in read_removed_rows(output_path)] == [
        ("labeled.en", line, reason) for line, reason in enumerate(reasons, 1) if reason
    ]
    kept = [*phrases, *((source, target) for source, target, reason in LABELED_PAIRS if not reason)]
    assert read_pairs(output_path / "train") == [(normalize(source), normalize(target)) for source, target in kept]
    assert read_pairs(output_path / "valid") == valid
    stored_report = json.loads((output_path / "report.json").read_bytes())
    assert (
        (stored_report["read"], stored_report["kept"], stored_report["removed"])
        == (354, 310, 44)
        == (report.read, len(kept), report.removed)
    )
    assert stored_report["corpora"][1] == {"file": "labeled.en", "read": 54, "kept": 10, "removed": 44}
    assert (report.sources_with_several_translations, report.targets_with_several_translations) == (2, 0)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.hi", "लाल\n"),
        ("a.txt", "17\tRed!\n"),
        ("a.csv", "en,hi\ncrimson,लाल\n"),
        ("a.csv", "English,label\nred,big\n"),
        ("a.csv", '7;"हरा; पीला";green\n8;लाल;crimson\n'),
        ("a.csv", "बड़ा, हरा घर\nलाल\n"),
        ("a.tsv", "हरा\nलाल\n"),
        ("a.jsonl", '{"en": "red"}'),
        ("a.jsonl", '{"hi": "लाल"}'),
    ],
)
def test_exclude_accepts_every_file_format(write_corpus, read_pairs, output_path, tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    clean("en", "hi", write_corpus([("red", "लाल"), ("big", "बड़ा")]), output_path, exclude=[tmp_path / name])
    assert read_pairs(output_path / "train") == [("big", "बड़ा")]


@pytest.mark.parametrize("text", ["Yes, sir\nNo, madam\n", '"हाँ, जी"\n', "English\nYes, sir\nNo, no, no\n"])
def test_exclude_does_not_split_sentences_at_commas(write_corpus, read_pairs, output_path, tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    clean("en", "hi", write_corpus([("Yes, sir", "हाँ, जी"), ("big", "बड़ा")]), output_path, exclude=tmp_path / "a.csv")
    assert read_pairs(output_path / "train") == [("big", "बड़ा")]


@pytest.mark.parametrize("text", ["", "\n\n"])
def test_exclude_rejects_empty_table(write_corpus, output_path, tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=r"a\.csv is empty"):
        clean("en", "hi", write_corpus([("big", "बड़ा")]), output_path, exclude=tmp_path / "a.csv")


@pytest.mark.parametrize("columns", [("ours", "theirs"), ("3", "2")])
def test_column_selection_applies_only_to_matching_corpora(read_pairs, output_path, tmp_path, columns):
    texts = {"a.csv": "n,theirs,ours\n1,एक,one\n", "b.jsonl": '{"hi": "दो", "en": "two"}', "c.tsv": "six\tछह\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    *train, valid = (tmp_path / name for name in texts)
    with pytest.raises(UserError, match="are not named our and their"):
        clean("en", "hi", train, output_path, valid=valid, reading=ReadSettings(columns=("our", "their")))
    clean("en", "hi", train, output_path, valid=valid, reading=ReadSettings(columns=columns))
    assert (read_pairs(output_path / "train"), read_pairs(output_path / "valid")) == (
        [("one", "एक"), ("two", "दो")],
        [("six", "छह")],
    )


@pytest.mark.parametrize(
    ("rule", "kept"), [("keep", [0, 1, 2, 3, 4, 5]), ("pairs", [0, 2, 3, 4]), ("first", [0, 3, 4]), ("drop", [4])]
)
def test_replica_rule_selects_expected_pairs(write_corpus, read_pairs, output_path, rule, kept):
    pairs = [("big", "बड़ा"), ("Big!", "बड़ा"), ("big", "विशाल"), ("huge", "विशाल"), ("red", "लाल"), ("red", "लाल")]
    clean("en", "hi", write_corpus(pairs), output_path, cleaning=CleanSettings(replicas=rule))
    assert read_pairs(output_path / "train") == [pairs[index] for index in kept]


def test_length_ratio_filter_uses_per_corpus_median(write_corpus, output_path):
    short_pairs = [(f"{index} " + "word " * 20, f"{index} " + "शब्द " * 3) for index in range(20)]
    balanced_pairs = [(f"{index} " + "talk " * 20, f"{index} " + "बात " * 20) for index in range(40)]
    clean(
        "en",
        "hi",
        [write_corpus([*short_pairs, balanced_pairs[0]], "short"), write_corpus(balanced_pairs[1:], "balanced")],
        output_path,
    )
    assert [(row["file"], row["line"], row["reason"]) for row in read_removed_rows(output_path)] == [
        ("short.en", "21", "length-ratio")
    ]


def test_untranslated_filter_keeps_single_word_in_shared_script(write_corpus, read_pairs, output_path):
    pairs = [("पानी", "पानी"), ("घर जाओ", "घर जाओ"), ("लड़का", "मुलगा")]
    clean("hi", "mr", write_corpus(pairs, languages=("hi", "mr")), output_path)
    assert read_pairs(output_path / "train", ("hi", "mr")) == [pairs[0], pairs[2]]


def test_clean_applies_filter_and_simplification_settings(write_corpus, read_pairs, output_path):
    corpus = write_corpus([("Come HERE!", "Yahan aao!"), ("one two three", "ek do teen")])
    with pytest.raises(UserError, match=r"corpus\.hi does not look like Hindi: 2 of 2.*--keep wrong-script"):
        clean("en", "hi", corpus, output_path)
    cleaning = CleanSettings(keep=("wrong-script",), max_words=2)
    clean(
        "en", "hi", corpus, output_path, cleaning=cleaning, simplification=Simplification(True, remove_punctuation=True)
    )
    assert read_pairs(output_path / "train") == [("come here", "yahan aao")]


def test_misalignment_filter_is_opt_in(write_corpus, output_path):
    words = [
        (a + "a" + b, x + "ा" + y) for a, x in zip("kgtdnpm", "कगतदनपम", strict=True) for b, y in ("rर", "lल", "sस")
    ]
    words += [(source + "i", target + "ि") for source, target in words]
    rng = random.Random(0)
    pairs = [tuple(map(" ".join, zip(*rng.sample(words, 8), strict=True))) for _ in range(1000)]
    pairs[:50] = [(pairs[index][0], pairs[index + 1][1]) for index in range(50)]
    assert clean("en", "hi", write_corpus(pairs), output_path).removed == 0
    clean("en", "hi", write_corpus(pairs), output_path, cleaning=CleanSettings(remove_misaligned=True), force=True)
    is_true_positive = [
        int(row["line"]) <= 50 for row in read_removed_rows(output_path) if row["reason"] == "misaligned"
    ]
    assert is_true_positive.count(True) >= 45
    assert is_true_positive.count(False) <= 10


def test_removed_tsv_escapes_formulas_and_quotes(write_corpus, phrases, output_path):
    clean(
        "en",
        "hi",
        write_corpus([("=1+1", ""), ('"open', ""), ("a\tb", ""), ("@me", ""), ("-", ""), *phrases]),
        output_path,
    )
    assert [row["source"] for row in read_removed_rows(output_path)] == ["'=1+1", '"open', "a b", "'@me", "-"]


def test_malformed_row_is_removed_from_training_and_rejected_in_test_set(phrases, output_path, tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("".join("\t".join(row) + "\n" for row in [*phrases[:20], ("a", "b", "क")]), encoding="utf-8")
    with pytest.raises(UserError, match=r"a\.tsv, line 21, has 3 cells"):
        clean("en", "hi", path, output_path, test=path)
    assert clean("en", "hi", path, output_path).reasons == {"malformed": 1}
    path.write_text("en\thi\n" + "a\tb\tक\n" * 2 + "c\tख\n" * 3, encoding="utf-8")
    with pytest.raises(UserError, match="2 of its 5 rows are unreadable"):
        clean("en", "hi", path, output_path, force=True)


def test_indented_json_error_recommends_json_lines(output_path, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"en": "one", "hi": "एक"}, indent=2))
    with pytest.raises(UserError, match=r"4 of its 4 rows are unreadable.*one whole object on each line"):
        clean("en", "hi", tmp_path / "a.json", output_path)


@pytest.mark.parametrize("role", ["train", "test"])
def test_clean_rejects_swapped_languages(write_corpus, phrases, output_path, role):
    corpora = {"train": write_corpus(phrases), role: write_corpus(phrases, "swapped", ("hi", "en"))}
    with pytest.raises(UserError, match=r"swapped\.en and .*swapped\.hi look swapped"):
        clean("en", "hi", out=output_path, **corpora)


def test_clean_rejects_swapped_languages_with_shared_script(write_corpus, output_path):
    pairs = [(f"this is the house {index}", f"ieu teh imah {index}") for index in range(20)]
    assert clean("su", "en", write_corpus(pairs, languages=("en", "su")), output_path).kept == 20
    with pytest.raises(UserError, match="look swapped"):
        clean("en", "su", write_corpus(pairs, languages=("su", "en")), output_path, force=True)


control_text = st.text(' \t\r\x00\x0b\x0c\x1c\x85\xa0\u2028\u2029\ufeff\u200b"\\', max_size=3)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 9), control_text, control_text), min_size=2, max_size=12))
def test_clean_preserves_alignment_with_control_characters(read_pairs, rows):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "a.en").write_bytes("".join(f"{x}line{y} {index}{x}\n" for index, x, y in rows).encode())
        (directory / "a.hi").write_bytes("".join(f"{y}पंक्ति{x} {index}\r\n" for index, x, y in rows).encode())
        report = clean("en", "hi", directory / "a", directory / "out")
        numbers = [[next(filter(str.isdigit, side)) for side in pair] for pair in read_pairs(directory / "out/train")]
        assert numbers == [[str(index)] * 2 for index in dict.fromkeys(index for index, _, _ in rows)]
        assert len(numbers) + len(read_removed_rows(directory / "out")) == report.read == len(rows)
