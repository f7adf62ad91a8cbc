import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import polars as pl
import pytest

from fairseq_indic.corpus.readers.base import ReadContext
from fairseq_indic.corpus.reading import find_corpus, shorten_paths
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io import files
from fairseq_indic.languages import find_language

PAIRS = [
    ('"Come here, Asha', '"यहाँ आओ, आशा'),
    ('and sit," he said; we sat.', 'और बैठो," वह बोला; हम बैठे।'),
    ('"Go!"', '"जाओ!"'),
    ("NA", "लागू नहीं"),
    ("rice & dal", "चावल और दाल"),
]
SWAPPED = [pair[::-1] for pair in PAIRS]


def read_rows(path, target_optional=False, **options):
    context = ReadContext(find_language("en"), find_language("hi"), ReadSettings(**options), None, target_optional)
    return [
        (
            block.line_numbers[index],
            block.sources[index],
            block.targets and block.targets[index],
            block.errors.get(index),
        )
        for block in find_corpus(path, context).read_pairs(context)
        for index in range(len(block.line_numbers))
    ]


def read_text_pairs(path, **options):
    return [row[1:3] for row in read_rows(path, **options)]


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_content


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def format_json_lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def format_parquet(columns):
    stream = io.BytesIO()
    pl.DataFrame(columns).write_parquet(stream)
    return stream.getvalue()


def format_tmx(units, prolog='<?xml version="1.0"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) + "</tu>\n"
        for unit in units
    )
    return f"{prolog}<tmx><header/><body>\n{body}</body></tmx>"


RECORDS = [{"hi": target, "en": source} for source, target in PAIRS]
VALID_FILES = {
    "headerless.tsv": format_tsv(PAIRS),
    "trailing-tab.tsv": format_tsv((*pair, "") for pair in PAIRS),
    "header.tsv": format_tsv([("HINDI", "English"), *SWAPPED]) + "\n\t\n",
    "spreadsheet.tsv": format_csv([("src", "tgt"), *PAIRS], delimiter="\t"),
    "all-quoted.tsv": format_csv([("en", "hi"), *PAIRS], delimiter="\t", quoting=csv.QUOTE_ALL),
    "unicode.txt": format_csv([("en", "hi"), *PAIRS], delimiter="\t").encode("utf-16"),
    "headerless.csv": format_csv(PAIRS),
    "semicolons.csv": format_csv(PAIRS, delimiter=";"),
    "declared.csv": "sep=;\n" + format_csv(PAIRS, delimiter=";"),
    "native-name.csv": format_csv([("हिंदी", "English"), *SWAPPED]),
    "roles.csv": format_csv([("Sentence", "Translation"), *PAIRS]),
    "title.csv": format_csv([("My corpus", "", ""), (), ("Hindi text", "ID", "english_sentence")])
    + format_csv((target, 7, source) for source, target in PAIRS),
    "origin.csv": format_csv([("source", "eng_Latn", "hin_Deva"), *(("web", *pair) for pair in PAIRS)]),
    "concatenated.csv": format_csv([("en", "hi"), *PAIRS[:2], ("en", "hi"), *PAIRS[2:]]),
    "concatenated-late.csv": format_csv([*PAIRS[:2], ("en", "hi"), *PAIRS[2:]]),
    "concatenated-last.tsv": format_tsv([("My corpus",), *PAIRS, ("English", "Hindi")]),
    "concatenated-bom.csv": "".join(
        "\ufeff" + format_csv([("en", "hi"), *part], quoting=csv.QUOTE_ALL) for part in (PAIRS[:2], PAIRS[2:])
    ),
    "concatenated-bom-headerless.csv": "".join("\ufeff" + format_csv([pair]) for pair in PAIRS),
    "concatenated-reordered.tsv": format_tsv([("en", "hi"), *PAIRS[:2], ("HI", "EN"), *SWAPPED[2:]]),
    "long-title.csv": format_csv([("My corpus",), ("Made by", "Asha"), ("en", "hi"), *PAIRS]),
    "title-alone.tsv": format_tsv([("Collected in 2020.",), (), *PAIRS]),
    "title-alone.csv": format_csv([("My corpus", ""), *PAIRS]),
    "compressed.CSV.gz": gzip.compress(format_csv([("Source", "Translation"), *PAIRS]).encode("utf-8-sig")),
    "flat.jsonl": format_json_lines({"id": 1, **record} for record in RECORDS) + "\n",
    "nested.jsonl": format_json_lines(({"translation": record} for record in RECORDS), ensure_ascii=False),
    "flat[1].parquet": format_parquet(RECORDS),
    "nested.parquet": format_parquet({"id": range(len(PAIRS)), "translation": RECORDS}),
    "compressed.parquet.gz": gzip.compress(format_parquet(RECORDS)),
    "memory.tmx": format_tmx({"ta": "வா", "HI-in": escape(target), "en-GB": escape(source)} for source, target in PAIRS),
    "wide.tmx": format_tmx({"en": escape(source), "hi": escape(target)} for source, target in PAIRS).encode("utf-16"),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_readers_yield_same_pairs_for_every_format(write_file, name):
    assert read_text_pairs(write_file(name, VALID_FILES[name])) == PAIRS


@pytest.mark.parametrize(("source", "target"), [("a.en", "a.hi.gz"), ("a.eng_Latn", "a.Hindi.txt")])
def test_find_corpus_matches_language_suffix_variants(write_file, tmp_path, source, target):
    write_file(source, "one\ntwo")
    write_file(target, (gzip.compress if target.endswith(".gz") else bytes)("एक\r\nदो\r\n \r\n\r\n".encode()))
    assert read_rows(tmp_path / "a") == [(1, "one", "एक", None), (2, "two", "दो", None)]


@pytest.mark.parametrize("chunk_bytes", [2, 7, 1 << 20])
def test_line_reader_preserves_interior_blank_lines(write_corpus, monkeypatch, chunk_bytes):
    monkeypatch.setattr(files, "_CHUNK_BYTES", chunk_bytes)
    pairs = [("", "एक"), ("two", ""), ("", ""), ("", "चार"), ("five", ""), ("six", ""), ("seven", "सात")]
    assert read_text_pairs(write_corpus(pairs)) == pairs


@pytest.mark.parametrize("languages", [("en", "hi"), ("hi", "en")])
def test_line_reader_does_not_count_trailing_blank_line(write_corpus, languages):
    corpus = write_corpus([("1", "1"), ("2", "3"), ("3", "")], languages=languages)
    with pytest.raises(UserError, match=rf"blank lines that end \S*\.{languages[1]} .*line 2 of \S*\.{languages[0]}"):
        read_rows(corpus)


@pytest.mark.parametrize("hindi", ["एक\nदो\n", "एक\nदो\n\n\n", "एक\nदो\nतीन\nचार\n"])
def test_line_reader_reports_unequal_line_counts(write_file, tmp_path, hindi):
    write_file("a.en", "one\ntwo\nthree\n")
    write_file("a.hi", hindi)
    with pytest.raises(UserError, match=rf"a\.en has 3 lines and .*a\.hi has {len(hindi.split())}\."):
        read_rows(tmp_path / "a")


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_table_reader_accepts_line_breaks_and_delimiters_in_cells(write_file, delimiter):
    rows = [("en", "hi"), ("a\nb", "क"), ("c", "ख\nग"), ("d\te,f", "घ"), ("g", "च"), ("h", "छ")]
    path = write_file("a.csv" if delimiter == "," else "a.tsv", format_csv(rows, delimiter=delimiter))
    assert read_rows(path) == [(line, *row, None) for line, row in zip([2, 4, 6, 7, 8], rows[1:], strict=True)]


@pytest.mark.parametrize("target", ["हाँ, जी", "हाँ जी"])
def test_table_reader_prefers_semicolon_to_comma(write_file, target):
    assert read_text_pairs(write_file("a.csv", f"Yes, sir;{target}\n")) == [("Yes, sir", target)]


def test_table_reader_logs_title_and_keeps_untranslated_first_sentence(write_file, caplog):
    assert read_text_pairs(write_file("a.csv", format_csv([("My corpus", ""), ("Wait.", ""), *PAIRS]))) == [
        ("Wait.", ""),
        *PAIRS,
    ]
    assert [message.partition("a.csv")[2] for message in caplog.messages] == [
        ", line 1, is skipped as a title: 'My corpus'"
    ]


def test_table_reader_logs_selected_columns(write_file, caplog):
    caplog.set_level("INFO", "fairseq_indic")
    assert read_text_pairs(write_file("a.csv", "No.,हिंदी,अंग्रेजी,Notes\n1,एक,one,\n")) == [("one", "एक")]
    assert caplog.messages[0].endswith("a.csv: reading 'अंग्रेजी' and 'हिंदी'.")


def test_table_reader_clears_formula_errors(write_file):
    path = write_file("a.csv", "en,hi\n#N/A,एक\ntwo,#NAME?\n#1,#एक\n")
    assert read_text_pairs(path) == [("", "एक"), ("two", ""), ("#1", "#एक")]


def test_table_reader_rejects_non_unicode_export(write_file):
    text = format_csv([("English", "Hindi"), *PAIRS])
    with pytest.raises(UserError, match="CSV UTF-8"):
        read_rows(write_file("a.csv", text.encode("cp1252", "replace").decode("cp1252")))


def test_table_reader_selects_columns_by_name_or_number(write_file):
    path = write_file("a.csv", "n,ours,theirs\n1,एक,one\n")
    assert read_text_pairs(path, columns=("Theirs", "ours")) == [("one", "एक")]
    assert read_text_pairs(write_file("b.tsv", "0.9\tएक\tone\n"), columns=("3", "2")) == [("one", "एक")]
    assert read_text_pairs(write_file("c.tsv", "src\ttgt\nएक\tone\n"), columns=("2", "1")) == [("one", "एक")]


def test_readers_flag_malformed_rows_and_preserve_their_text(write_file):
    assert read_rows(write_file("a.tsv", "a\tक\nb\tख\textra\nc\nd\tघ\n")) == [
        (1, "a", "क", None),
        (2, "b\tख\textra", "", "has 3 cells where the table has 2"),
        (3, "c", "", None),
        (4, "d", "घ", None),
    ]
    lines = ['{"en": 1.50, "hi": null}', '{"en": "cut', '{"en": "\\ud83d", "hi": "क"}', '{"en": ["a"], "hi": "क"}', "7"]
    rows = read_rows(write_file("a.jsonl", "\n".join(lines)))
    assert rows[0] == (1, "1.50", "", None)
    assert [(text, bool(error)) for _, text, _, error in rows[1:]] == [(line, True) for line in lines[1:]]


def test_tmx_reader_drops_inline_codes_and_reports_line_numbers(write_file):
    units = [{"en": "a <bpt>&lt;b&gt;</bpt>bold<ept>&lt;/b&gt;</ept> <hi>word</hi>", "hi": "शब्द"}, {"en": "alone"}]
    assert read_rows(write_file("a.tmx", format_tmx(units))) == [
        (3, "a bold word", "शब्द", None),
        (4, "alone", "", None),
    ]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ("line<ph>&lt;br/&gt;</ph>second", "line second"),
        ("Stop.<ph x='1'/><ph x='2'/>Go<ph>{1}</ph>.", "Stop. Go."),
        ("<bpt>&lt;li&gt;</bpt>tea<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>milk<ept>&lt;/li&gt;</ept>", "tea milk"),
        (r"one<ut>\line </ut>two <ph>&lt;br&gt;</ph>three", "one two three"),
        ("<bpt>&lt;u&gt;</bpt>F<ept>&lt;/u&gt;</ept>il<ph>&lt;b&gt;</ph>e", "File"),
    ],
)
def test_tmx_reader_separates_words_at_non_style_codes(write_file, segment, text):
    assert read_text_pairs(write_file("a.tmx", format_tmx([{"en": segment, "hi": "क"}]))) == [(text, "क")]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "id,English\n1,one\n"), ("a.jsonl", '{"en": "one"}'), ("a.parquet", format_parquet({"en": ["one"]}))],
    ids=["csv", "jsonl", "parquet"],
)
def test_readers_accept_source_only_if_target_is_optional(write_file, name, content):
    assert read_text_pairs(write_file(name, content), target_optional=True) == [("one", None)]


INVALID_FILES = {
    "wide.csv": ("a,b,c\nx,y,z\n", "are not named English and Hindi.*--columns"),
    "tamil.csv": ("English,Tamil\ncome,வா\n", "'Tamil'.*are not named English and Hindi"),
    "twice.csv": ("en,hi,Hindi\na,क,ख\n", "could be paired in several ways"),
    "narrow.tsv": ("one sentence\nanother\n", "has one column"),
    "unclosed.csv": ('en,hi\na,क\n"b,ख\nc,ग\n', "line 3, has a quotation mark that is not closed"),
    "overlong.csv": ("en,hi\na,क\n" + "a," * 2_500_001, "line 3, has over 5,000,000 characters"),
    "keys.jsonl": ('{"de": "eins", "hi": "एक"}\n', "'de', 'hi'.*do not include both English and Hindi"),
    "array.json": ('[{"en": "one", "hi": "एक"}]', "is one JSON array"),
    "late-array.json": ('\n \n[\n{"en": "one", "hi": "एक"}\n]', "is one JSON array"),
    "text.parquet": ("not parquet", "Cannot read .* as Parquet"),
    "tamil.tmx": (format_tmx([{"en": "come", "ta": "வா"}]), "has no Hindi segments.*'en', 'ta'"),
    "truncated.tmx": (format_tmx([{"en": "a", "hi": "क"}])[:-9], "not well-formed XML.*line 4"),
    "entity.tmx": (format_tmx([{"en": "&a;"}], '<!DOCTYPE tmx [<!ENTITY a "aaa">]>'), "has the XML entity 'a'"),
    "book.xlsx": ("PK", "is corrupt, or not in the format of its suffix"),
    "book.pdf": ("%PDF", "not in a corpus format"),
    "side.en": ("one\n", "is one side of a corpus. Give the prefix"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_readers_report_invalid_files(write_file, name):
    content, message = INVALID_FILES[name]
    with pytest.raises(UserError, match=message) as error:
        read_rows(write_file(name, content))
    assert name in str(error.value)


def test_find_corpus_reports_missing_files(write_file, tmp_path):
    with pytest.raises(UserError, match=r"a\.en and .*a\.hi do not exist"):
        read_rows(tmp_path / "a")
    write_file("a.en", "one\n")
    with pytest.raises(UserError, match=r"a\.hi is missing"):
        read_rows(tmp_path / "a")


def test_shorten_paths_disambiguates_equal_names(tmp_path):
    assert shorten_paths([tmp_path / "a/train", tmp_path / "b/train"]) == ["a/train", "b/train"]
