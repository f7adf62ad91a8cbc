"""Published layouts, and faults of real corpora, through the command line."""

import json
import random
import zipfile

import polars as pl
import pytest
from typer.testing import CliRunner

from fairseq_indic import PipelineSettings, UserError, prepare
from fairseq_indic.cli.main import build_app

APP = build_app()

PAIRS = [("come here", "यहाँ आओ"), ("go home", "घर जाओ"), ("it's <hot>", "गरमी है"), ("sit down", "बैठ जाओ")]
ENGLISH, HINDI = map(list, zip(*PAIRS, strict=True))
TAMIL = ["வா", "போ", "சூடு", "உட்கார்"]
OTHER_PAIR = ("stand up", "खड़े हो जाओ")


def build_records(texts):
    return [{"id": index, "text": text} for index, text in zip((2, 9, 10, 11), texts, strict=True)]


def build_shard(pairs):
    return [{"idx": index, "src": source, "tgt": target} for index, (source, target) in enumerate(pairs)]


LAYOUTS = {
    "flores": {
        "devtest/eng_Latn.devtest": ENGLISH,
        "devtest/hin_Deva.devtest": HINDI,
        "devtest/tam_Taml.devtest": TAMIL,
    },
    "flores-plus": {"eng_Latn.jsonl": build_records(ENGLISH)[::-1], "hin_Deva.jsonl": build_records(HINDI)},
    "flores-parquet": {"eng_Latn.parquet": build_records(ENGLISH), "hin_Deva.parquet": build_records(HINDI)[::-1]},
    "ntrex": {"news2019-src.eng.txt": ENGLISH, "news2019-ref.eng-IN.txt": TAMIL, "news2019-ref.hin.txt": HINDI},
    "bpcc": {
        "daily/eng_Latn-hin_Deva/train.eng_Latn": ENGLISH[:1],
        "daily/eng_Latn-hin_Deva/train.hin_Deva": HINDI[:1],
        "wiki/eng_Latn-hin_Deva/train.eng_Latn": ENGLISH[1:],
        "wiki/eng_Latn-hin_Deva/train.hin_Deva": HINDI[1:],
        "wiki/eng_Latn-tam_Taml/train.eng_Latn": ENGLISH,
        "wiki/eng_Latn-tam_Taml/train.tam_Taml": TAMIL,
    },
    "in22": {"gen/test.eng_Latn": ENGLISH, "gen/test.hin_Deva": HINDI, "gen/metadata.tsv": ["a\tb"]},
    "samanantar": {"pib/en-hi/en_sents.tsv": ENGLISH, "pib/en-hi/hi_sents.tsv": HINDI},
    "shards": {
        "hi/train-00000-of-00002.jsonl": build_shard(PAIRS[:2]),
        "hi/train-00001-of-00002.parquet": build_shard(PAIRS[2:]),
        "ta/train-00000-of-00001.jsonl": build_shard(zip(ENGLISH, TAMIL, strict=True)),
        "dataset_info.json": ["{}"],
    },
    "named": {
        "Mar/licence-forms_en.TXT": ENGLISH[:1],
        "Mar/licence-forms_hi.TXT": HINDI[:1],
        "pan-card/1 English.txt": ENGLISH[1:2],
        "pan-card/1 हिंदी.txt": HINDI[1:2],
        "wiki/en_news.txt": ENGLISH[2:],
        "wiki/hi_news.txt": HINDI[2:],
    },
    "opus": {"Tatoeba.en-hi.en": ENGLISH, "Tatoeba.en-hi.hi": HINDI, "Tatoeba.en-hi.xml": ["<a/>"], "README": ["a"]},
}


@pytest.fixture
def write_files(tmp_path):
    def write_directory(files, name="corpus"):
        for relative_path, rows in files.items():
            path = tmp_path / name / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".parquet":
                pl.DataFrame(rows).write_parquet(path)
            else:
                lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
                path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write_directory


@pytest.fixture
def run_clean(tmp_path, read_pairs):
    def run_command(*arguments, source="en", target="hi", split="train", codes=("en", "hi")):
        command = ["clean", "-s", source, "-t", target, "--out", tmp_path / "out", "--force", *arguments]
        result = CliRunner().invoke(APP, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return read_pairs(tmp_path / "out" / split, codes)

    return run_command


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_equals_two_text_files(write_files, write_corpus, run_clean, tmp_path, layout, is_zipped):
    path = write_files(LAYOUTS[layout])
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "corpus.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for member in path.rglob("*"):
                archive.write(member, member.relative_to(path))
        path = tmp_path / "corpus.zip"
    other = write_corpus([*PAIRS, OTHER_PAIR], "other")
    assert run_clean("--train", path) == PAIRS
    assert run_clean("--train", other, "--test", path, split="test") == PAIRS
    assert run_clean("--train", other, "--exclude", path) == [OTHER_PAIR]


@pytest.mark.parametrize("layout", ["flores", "bpcc", "shards"])
def test_layout_serves_several_directions(write_files, run_clean, read_pairs, tmp_path, layout):
    assert run_clean("--train", write_files(LAYOUTS[layout]), target="hi,ta", split="train.en-hi") == PAIRS
    assert read_pairs(tmp_path / "out" / "train.en-ta", ("ta",)) == [(text,) for text in TAMIL]


@pytest.mark.parametrize("template", ["./a/{}", "a\\{}", "/{}", "../{}", "मेरा/{}"])
def test_archive_member_names_are_read_as_archivers_write_them(run_clean, tmp_path, template):
    with zipfile.ZipFile(tmp_path / "corpus.ZIP", "w") as archive:
        for name, lines in {"train.en": ENGLISH, "train.hi": HINDI, "__MACOSX/._train.en": ["\0"]}.items():
            archive.writestr(template.format(name), "\n".join(lines))
    assert run_clean("--train", tmp_path / "corpus.ZIP") == PAIRS


def test_files_of_different_texts_are_not_paired_and_are_logged(write_files, run_clean, caplog):
    path = write_files({"a.en": ENGLISH, "a.hi": HINDI, "en_news.txt": ["a b"], "hi_wiki.txt": ["क ख"], "a.ta": TAMIL})
    (path / "loop").symlink_to(path)
    assert run_clean("--train", path, "--replicas", "keep") == PAIRS
    assert "these files are not read: en_news.txt, hi_wiki.txt." in caplog.text


def test_documents_are_referred_to_mine(write_files, run_clean):
    path = write_files({"a.docx": [], "b.html": [], "c.pdf": []})
    for name in (path, path / "a.docx"):
        with pytest.raises(UserError, match="`fairseq-indic mine -s en -t hi`"):
            run_clean("--train", name)


def test_directory_with_several_splits_gives_each_option_its_own(write_files, run_clean):
    files = {"train-0.jsonl": PAIRS[:2], "validation-0.jsonl": PAIRS[2:3], "test-0.jsonl": PAIRS[3:]}
    path = write_files({name: build_shard(pairs) for name, pairs in files.items()})
    assert run_clean("--train", path) == run_clean("--train", path / "train") == PAIRS[:2]
    assert run_clean("--train", path, "--valid", path, split="valid") == PAIRS[2:3]
    (path / "train-0.jsonl").unlink()
    with pytest.raises(UserError, match="has no train split"):
        run_clean("--train", path)
    with pytest.raises(UserError, match="has no files for English and Hindi"):
        run_clean("--train", write_files({"README": ["a"]}, "empty"))


@pytest.mark.parametrize(
    "markup",
    [
        '<refset setid="a">\n<doc docid="b">\n<seg id="1">come here</seg>\n<seg id="2">it&apos;s &lt;hot></seg>',
        '<dataset><doc><src><seg id="1">come\nhere</seg></src><ref><seg>गरमी है</seg></ref></doc></dataset>',
        '<?xml version="1.0"?><xliff><source><g id="1">come</g> here<ph>%s</ph></source><target/>'
        '<source>a</source><target state="final"><![CDATA[गरमी है]]></target></xliff>',
    ],
)
def test_exclude_takes_the_segments_of_markup(write_files, write_corpus, run_clean, markup):
    path = write_files({"test.xml": [markup]}, "sets") / "test.xml"
    assert run_clean("--train", write_corpus(PAIRS), "--exclude", path) == PAIRS[1::2]


def test_script_subtag_selects_among_files_and_columns(write_files, run_clean, read_pairs, tmp_path):
    arabic = ["ولو", "گژھ", "توت", "بیہہ"]
    table = ["eng_Latn\tkas_Arab\tkas_Deva", *map("\t".join, zip(ENGLISH, arabic, HINDI, strict=True))]
    path = write_files({"a.eng_Latn": ENGLISH, "a.kas_Arab": arabic, "a.kas_Deva": HINDI, "table.tsv": table})
    for corpus in (path, path / "a", path / "table.tsv"):
        assert run_clean("--train", corpus, target="kas_Deva", codes=("en", "ks")) == PAIRS
        assert run_clean("--train", corpus, target="ks-Arab", codes=("ks",)) == [(text,) for text in arabic]
    with pytest.raises(UserError, match="Name the script, as in kas_Deva"):
        run_clean("--train", path, target="ks")
    prepare(PipelineSettings("en", "kas_Deva", units="character"), path, tmp_path / "data")
    assert set(read_pairs(tmp_path / "data" / "train", ("en", "ks"))) < set(PAIRS)


def test_moses_entities_are_unescaped(write_corpus, run_clean):
    path = write_corpus([("it&apos;s &quot;A&amp;amp;B&quot; &#91;1&#93; &copy=1", "यह &lt;है&gt;")])
    assert run_clean("--train", path) == [('it\'s "A&B" [1] &copy=1', "यह <है>")]


@pytest.mark.parametrize("identifier", ["{}", "Q-{}", "{}/03/2024"])
def test_identifier_column_is_not_taken_for_english(write_files, run_clean, identifier):
    rows = ["Serial,Hindi", *(f"{identifier.format(number)},{text}" for number, text in enumerate(HINDI))]
    with pytest.raises(UserError, match="has numbers or identifiers where English"):
        run_clean("--train", write_files({"a.csv": rows}) / "a.csv")


def test_swapped_languages_of_one_script_are_rejected(write_corpus, run_clean):
    pairs = [
        ("मैं आज बाज़ार जा रहा हूँ", "मी आज बाजारात जात आहे"),
        ("यह मेरा घर है और वह तुम्हारा है", "हे माझे घर आहे आणि ते तुझे आहे"),
        ("बच्चे स्कूल में पढ़ रहे हैं", "मुले शाळेत शिकत आहेत"),
    ]
    languages = {"source": "hi", "target": "mr", "codes": ("hi", "mr")}
    assert len(run_clean("--train", write_corpus(pairs, languages=("hi", "mr")), **languages)) == 3
    with pytest.raises(UserError, match="the Hindi side is in Marathi"):
        run_clean("--train", write_corpus(pairs, languages=("mr", "hi")), **languages)


def test_shifted_range_is_reported_and_removed(write_corpus, run_clean, caplog):
    rng = random.Random(1)
    lengths = [rng.randint(4, 20) for _ in range(1000)]
    sources, targets = (
        [" ".join(rng.choices(words, k=length + rng.randint(-1, 1))) + f" {i}" for i, length in enumerate(lengths)]
        for words in (ENGLISH, HINDI)
    )
    assert len(run_clean("--train", write_corpus(list(zip(sources, targets, strict=True))))) == 1000
    targets.insert(700, targets.pop(200))
    path = write_corpus(list(zip(sources, targets, strict=True)))
    kept = run_clean("--train", path)
    assert all(source.split()[-1] == target.split()[-1] for source, target in kept)
    assert len(kept) > 470
    assert "loses its alignment at about lines 19" in caplog.text and "fairseq-indic mine" in caplog.text
    assert len(run_clean("--train", path, "--keep", "misaligned")) > 900


def format_tmx(pairs, element="seg"):
    variant = f'<tuv xml:lang="{{}}"><{element}>{{}}</{element}></tuv>'.format
    return (
        "<tmx>"
        + "".join(f"<tu>{variant('en', source)}{variant('hi', target)}</tu>" for source, target in pairs)
        + "</tmx>"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tmx_survives_control_characters_and_a_giant_segment(tmp_path, run_clean, encoding):
    pairs = [("come\x0bhe\x01re", "यहाँ आओ"), ("a " * 100_000, "क"), ("go&#xB;ho&#2;me", "घर&#9;जाओ")]
    (tmp_path / "a.tmx").write_text(format_tmx(pairs), encoding=encoding)
    assert run_clean("--train", tmp_path / "a.tmx") == PAIRS[:2]
    assert "overlong" in (tmp_path / "out" / "removed.tsv").read_text(encoding="utf-8")


def test_corpus_that_leaves_nothing_is_an_error(tmp_path, write_corpus, run_clean):
    (tmp_path / "a.tmx").write_text(format_tmx(PAIRS[:2], "note"), encoding="utf-8")
    with pytest.raises(UserError, match="has no <seg> elements"):
        run_clean("--train", tmp_path / "a.tmx")
    with pytest.raises(UserError, match=r"removed every training pair \(1 empty\)"):
        run_clean("--train", write_corpus([("...", "है")]))
