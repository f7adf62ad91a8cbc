import random
import textwrap
import zipfile
from itertools import product

import numpy as np
import pytest

from fairseq_indic import UserError, mine
from fairseq_indic.mining.kernels import BEAD_SIZES, compute_posteriors
from fairseq_indic.ragged import compute_offsets
from tests.documents.samples import write_docx


def create_pairs(count, seed=1):
    """Return sentences of a random language and their word-for-word translations, which share no spelling."""
    generator = random.Random(0)
    alphabets = "bcdfgklmnprtv", "कखगचजटडतदनपबमरलस"
    lexicon = [
        ["".join(generator.choices(letters, k=generator.randint(3, 8))) for letters in alphabets] for _ in range(300)
    ]
    generator.seed(seed)
    pairs = []
    for _ in range(count):
        source, target = zip(*generator.sample(lexicon, generator.randint(4, 22)), strict=True)
        pairs.append((" ".join(source).capitalize() + ".", " ".join(target[::-1]) + "।"))
    return pairs


def write_document(path, sentences):
    path.parent.mkdir(parents=True, exist_ok=True)
    template = "<p>{}</p>\n" if path.suffix == ".html" else "{}\n\n"
    path.write_text("".join(map(template.format, sentences)), "utf-8")
    return path


def read_pairs(prefix):
    sides = (prefix.with_name(f"{prefix.name}.{code}").read_text("utf-8").splitlines() for code in ("en", "hi"))
    return list(zip(*sides, strict=True))


def mine_sentences(directory, sources, targets, **options):
    paths = write_document(directory / "a.txt", sources), write_document(directory / "b.html", targets)
    mine("en", "hi", *paths, directory / "out", **options)
    return read_pairs(directory / "out")


def test_posteriors_equal_enumeration_of_all_paths():
    scores, gap_scores = np.random.default_rng(1).normal(size=(4, 5, 3)), np.array([-1.0, -0.5])

    def enumerate_paths(i, j):
        if (i, j) == (0, 0):
            yield 0.0, []
        for kind, (rows, columns) in enumerate(BEAD_SIZES):
            if i >= rows and j >= columns:
                score = scores[i, j, kind] if kind < 3 else gap_scores[kind - 3]
                for total, beads in enumerate_paths(i - rows, j - columns):
                    yield total + score, [*beads, (i, j, kind)]

    paths = list(enumerate_paths(3, 4))
    starts, stops = np.zeros(4, np.int64), np.full(4, 5)
    posteriors = compute_posteriors(
        starts, stops, compute_offsets(stops), scores.reshape(20, 3).astype(np.float32), gap_scores
    ).reshape(4, 5, 3)
    normalizer = sum(np.exp(total) for total, _ in paths)
    for bead in product(range(4), range(5), range(3)):
        expected = sum(np.exp(total) for total, beads in paths if bead in beads) / normalizer
        assert posteriors[bead] == pytest.approx(expected, abs=1e-4)


def test_mine_recovers_deletions_merges_and_a_missing_chapter(tmp_path):
    pairs = create_pairs(600)
    sources = [source for index, (source, _) in enumerate(pairs) if index % 13 != 5]
    targets = [target for index, (_, target) in enumerate(pairs) if index % 17 != 9 and not 300 <= index < 360]
    merged = f"{targets[0][:-1]}, {targets[1]}"
    mined = mine_sentences(tmp_path, sources, [merged, *targets[2:]])
    expected = {pair for pair in pairs[2:] if pair[0] in sources and pair[1] in targets}
    assert mined[0] == (f"{sources[0]} {sources[1]}", merged)
    assert len(expected ^ set(mined[1:])) <= 0.02 * len(expected)
    assert (tmp_path / "out.scores.tsv").read_text("utf-8").splitlines()[1].endswith("\ta.txt\t1 2\tb.html\t1")


def test_mine_writes_nothing_for_unrelated_documents(tmp_path):
    sources, targets = [pair[0] for pair in create_pairs(300)], [pair[1] for pair in create_pairs(300, seed=2)]
    with pytest.raises(UserError, match="No sentence"):
        mine_sentences(tmp_path, sources, targets)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "b.html"]


def test_mine_command_pairs_documents_by_name_and_by_content(cli, tmp_path):
    pairs = create_pairs(420)
    names = [(f"{number}-en.md", f"{number}_Hindi.html") for number in range(8)] + [("x.txt", "=y.txt")]
    for index, (source_name, target_name) in enumerate(names):
        sources, targets = zip(*pairs[40 * index : 40 * index + 40], strict=True)
        write_document(tmp_path / "en" / source_name, sources)
        write_document(tmp_path / "hi" / target_name, targets)
    write_document(tmp_path / "en" / "untranslated.txt", [source for source, _ in pairs[380:]])
    result = cli("mine", "-s", "en", "-t", "hi", tmp_path / "en", tmp_path / "hi", "--out", tmp_path / "out")
    assert read_pairs(tmp_path / "out") == pairs[:360]
    assert "untranslated.txt" in result.stderr
    assert "\t'=y.txt\t" in (tmp_path / "out.scores.tsv").read_text("utf-8")


def test_mine_rejects_swapped_documents_and_protects_existing_files(tmp_path):
    sources, targets = zip(*create_pairs(40), strict=True)
    with pytest.raises(UserError, match="has no text in English"):
        mine_sentences(tmp_path, targets, sources)
    (tmp_path / "out.en").write_text("Mine.")
    with pytest.raises(UserError, match="not written by `mine`"):
        mine_sentences(tmp_path, sources, targets, force=True)
    (tmp_path / "out.en").unlink()
    expected = mine_sentences(tmp_path, sources, targets)
    with pytest.raises(UserError, match="--force"):
        mine_sentences(tmp_path, sources, targets)
    assert mine_sentences(tmp_path, sources, targets, force=True) == expected


def test_mine_sorts_the_files_of_one_archive_by_language(tmp_path):
    pairs = create_pairs(300)
    sources, targets = zip(*pairs, strict=True)
    files = {
        "English/1.docx": write_docx([*sources[:100], "Printed in Delhi."]),
        "English/1 (copy).docx": write_docx([*sources[:100], "Printed in Delhi."]),
        "हिंदी/1.TXT": "\r\n".join([*targets[:100], "Printed in Delhi."]).encode("utf-16"),
        "Notices/2_E.txt": textwrap.fill(" ".join(sources[100:200]), 70),
        "Notices/2_H.txt": "\n".join(targets[100:200]),
        "bilingual.txt": "\n".join(targets[200:] + sources[200:]),
        "tamil.txt": "இது வேறு மொழி.",
        "corrupt.docx": "",
        "scan.pdf": "%PDF-",
        "__MACOSX/._1.docx": "\0",
        "Thumbs.db": "\0",
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    report = mine("en", "hi", tmp_path / "all.zip", None, tmp_path / "out")
    assert read_pairs(tmp_path / "out") == pairs and not report.unpaired_documents
    expected_reasons = ["(copy).docx is a copy of 1.docx", "is corrupt", "pdf is not in a supported", "has no text in"]
    assert all(text in reason for text, reason in zip(expected_reasons, report.skip_reasons, strict=True))


def test_mine_ignores_the_target_directory_inside_the_source_directory(tmp_path):
    sources, targets = zip(*(pairs := create_pairs(200)), strict=True)
    write_document(tmp_path / "site" / "index.html", sources)
    write_document(tmp_path / "site" / "hi" / "index.html", targets)
    report = mine("en", "hi", tmp_path / "site", tmp_path / "site" / "hi", tmp_path / "out")
    assert read_pairs(tmp_path / "out") == pairs and not report.skip_reasons


def test_mine_tells_languages_of_one_script_apart(tmp_path):
    hindi = ["मैं आज 5 बजे बाज़ार जा रहा हूँ।", "यह मेरा घर है और वह तुम्हारा है।", "30 बच्चे स्कूल में पढ़ रहे हैं।"]
    marathi = ["मी आज 5 वाजता बाजारात जात आहे.", "हे माझे घर आहे आणि ते तुझे आहे.", "30 मुले शाळेत शिकत आहेत."]
    paths = write_document(tmp_path / "in" / "a.txt", hindi), write_document(tmp_path / "in" / "b.txt", marathi)
    mine("hi", "mr", tmp_path / "in", None, tmp_path / "out")
    assert (tmp_path / "out.mr").read_text("utf-8").splitlines() == marathi
    with pytest.raises(UserError, match="has no text in Marathi"):
        mine("mr", "hi", *paths, tmp_path / "swapped")
    with pytest.raises(UserError, match="Bodo cannot be told from Hindi"):
        mine("brx", "hi", tmp_path / "in", None, tmp_path / "bodo")


def test_mine_reads_a_language_in_the_script_of_the_other_side(tmp_path):
    sources = [source for source, _ in create_pairs(60)]
    targets = [source.translate(str.maketrans("bcdfg", "aeiou")) for source in sources]
    paths = write_document(tmp_path / "a.txt", sources), write_document(tmp_path / "b.txt", targets)
    mine("en", "kok", *paths, tmp_path / "out")
    assert (tmp_path / "out.kok").read_text("utf-8").splitlines() == targets
