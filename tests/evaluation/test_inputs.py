import gzip
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fairseq_indic import UserError
from fairseq_indic.evaluation.comparison import compare_systems, write_submission
from fairseq_indic.evaluation.inputs import read_texts
from fairseq_indic.evaluation.settings import ScoreSettings

LOG = [
    "2026-01-01 | INFO | fairseq_cli.generate | loading",
    "S-2\tthree",
    "T-2\tतीन",
    "H-2\t-0.1\t▁ती न",
    "D-2\t-0.1\tतीन",
    "H-2\t-0.9\t▁चार",
    "D-2\t-0.9\tचार",
    "S-0\tone",
    "T-0\tएक",
    "H-0\t-0.2\t▁एक",
    "D-0\t-0.2\tएक",
    "P-0\t-0.2 -0.1",
    "S-1\ttwo",
    "T-1\tदो",
    "H-1\t-3.0\t",
    "D-1\t-3.0\t",
    "Generate test with beam=5: BLEU4 = 0.00",
]
XML = """<?xml version='1.0' encoding='utf-8'?>
<dataset id="test"><collection id="general">
<doc id="news" origlang="en">
  <src lang="en"><p><seg id="1">one</seg></p><p><seg id="2">two</seg></p></src>
  <ref lang="hi" translator="A"><p><seg id="1">एक &amp; आधा</seg><seg id="2">दो</seg></p></ref>
  <ref lang="hi" translator="B"><p><seg id="2">जोड़ी</seg></p></ref>
</doc>
<doc id="suite" testsuite="x"><src lang="en"><p><seg id="1">unscored</seg></p></src></doc>
<doc id="blog">
  <src lang="en"><p><seg id="1">three</seg></p></src>
  <ref lang="hi" translator="A"><p><seg id="1">तीन</seg></p></ref>
</doc>
</collection></dataset>"""


def make_sgml(root_tag, *documents):
    body = "".join(
        f'<DOC sysid="{author}" docid={name} genre="news">\n<p>\n'
        + "".join(f'<seg id="{number}">{text}</seg>\n' for number, text in enumerate(segments, 1))
        + "</p>\n</DOC>\n"
        for author, name, *segments in documents
    )
    return f'<{root_tag} setid="test" srclang="en">\n{body}</{root_tag}>'


def test_fairseq_log_is_reordered_and_uses_best_detokenized_hypothesis(write_lines):
    log = write_lines("log", *LOG)
    sentences = [read_texts(log, role)[0].sentences for role in ("src", "ref", "hyp")]
    assert sentences == [["one", "two", "three"], ["एक", "दो", "तीन"], ["एक", "", "तीन"]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([line for line in LOG if "-1\t" not in line], "2 sentences of at least 3: it lacks 1 "),
        ([line for line in LOG if not line.startswith("D-2")], "it lacks 2 "),
        ([line for line in LOG if "-2\t" not in line], "log has 2 sentences and ref has 3"),
        (LOG + LOG, "more than one run"),
    ],
)
def test_fairseq_log_with_missing_or_repeated_ids_is_rejected(write_lines, lines, message):
    with pytest.raises(UserError, match=message):
        compare_systems([write_lines("log", *lines)], [write_lines("ref", "एक", "दो", "तीन")], "hi")


@pytest.mark.parametrize("lines", [["क", "ख", "छोड़ो", "ग"], ["क", "ख", "ग"]])
def test_wmt_xml_yields_every_reference_set_and_skips_test_suites(write_lines, lines):
    path = write_lines("test.xml", XML)
    comparison = compare_systems([write_lines("hyp", *lines)], [path], "hi", ScoreSettings(source=path))
    assert comparison.scorer.references == [["एक & आधा", "दो", "तीन"], ["", "जोड़ी", ""]]
    assert comparison.systems[0].sentences == ["क", "ख", "ग"]
    assert comparison.source == ["one", "two", "three"]
    assert comparison.sentence_documents == ["news", "news", "blog"]
    assert "|nrefs:var|" in comparison.systems[0].scores["bleu"].signature


def test_wmt_sgml_is_aligned_by_id_and_keeps_unescaped_text(write_lines):
    references = write_lines(
        "ref", make_sgml("refset", ("A", "x", "a < b &amp; c", "u?a=1&copy=2"), ("A", "y", "two\nlines"))
    )
    outputs = write_lines(
        "hyp", make_sgml("tstset", ("p", "y", "3"), ("p", "x", "1", ""), ("q", "x", "4", "5"), ("q", "y", "6"))
    )
    comparison = compare_systems([outputs], [references], "en")
    assert comparison.scorer.references == [["a < b & c", "u?a=1&copy=2", "two lines"]]
    assert {system.name: system.sentences for system in comparison.systems} == {
        "hyp:p": ["1", "", "3"],
        "hyp:q": ["4", "5", "6"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_sgml("tstset", ("p", "x", "a")), "has 1 of the 2 sentences in ref. It lacks x #2"),
        (make_sgml("tstset", ("p", "x", "a"), ("p", "x", "b")), "segment 1 of document x twice"),
        (make_sgml("tstset", ("p", "x", "a", "b")).replace("a</seg>", "a"), "no </seg>"),
        (make_sgml("srcset", ("p", "x", "a", "b")), "contains no translations"),
        (XML[:-30], "not well-formed"),
        ("a\nb\nc", "hyp has 3 sentences and ref has 2"),
    ],
)
def test_wmt_file_with_invalid_segments_is_rejected(write_lines, text, message):
    with pytest.raises(UserError, match=message):
        compare_systems(
            [write_lines("hyp", text)], [write_lines("ref", make_sgml("refset", ("A", "x", "a", "b")))], "en"
        )


def test_plain_text_supports_gzip_utf16_and_trailing_blank_lines(write_lines):
    path = Path("hyp.gz")
    path.write_bytes(gzip.compress("<b>एक\u2028दो</b>\r\n\r\nतीन\r\n\r\n\r\n".encode("utf-16")))
    comparison = compare_systems([path], [write_lines("ref", "एक", "दो", "तीन")], "hi")
    assert comparison.systems[0].sentences == ["<b>एक\u2028दो</b>", "", "तीन"]


@pytest.mark.parametrize(("lines", "count"), [([], 0), (["a"], 1), (["a", "", "b"], 3)])
def test_length_mismatch_error_reports_both_counts(write_lines, lines, count):
    with pytest.raises(UserError) as error:
        compare_systems([write_lines("hyp", *lines)], [write_lines("ref", "a", "b")], "en")
    assert f"hyp has {count}" in str(error.value) and "ref has 2" in str(error.value)


@pytest.mark.parametrize("source", [XML, make_sgml("srcset", ("ref", "x", "1", "2"), ("ref", "y", "3", "4"))])
def test_submission_round_trips(write_lines, source):
    lines, out = ["क <b> & &lt;", "", "</seg>", "ग"], Path("out")
    write_submission(write_lines("hyp", *lines), write_lines("source", source), out, "Hindi", 'team "1"')
    (text,) = read_texts(out, "hyp")
    assert (text.sentences, text.keys) == (lines, read_texts(Path("source"), "src")[0].keys)
    root = ElementTree.parse(out).getroot()
    if root.tag == "dataset":
        assert root.find(".//hyp").attrib == {"system": 'team "1"', "lang": "hi"}
        assert root.find(".//ref") is None
    else:
        assert (root.tag, root.attrib) == ("tstset", {"setid": "test", "srclang": "en", "trglang": "hi"})
        assert root[0].attrib == {"sysid": 'team "1"', "docid": "x", "genre": "news"}


@pytest.mark.parametrize(
    ("lines", "source", "message"),
    [("abc", XML, "3 sentences and source has 4"), ("abc\x01", XML, r"U\+0001"), ("a", "text", "plain text")],
)
def test_invalid_submission_is_not_written(write_lines, lines, source, message):
    with pytest.raises(UserError, match=message):
        write_submission(write_lines("hyp", *lines), write_lines("source", source), Path("out"), "hi")
    assert sorted(path.name for path in Path().iterdir()) == ["hyp", "source"]
