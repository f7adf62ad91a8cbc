import json
from pathlib import Path
from random import Random

import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from fairseq_indic import UserError, corpus_score
from fairseq_indic.evaluation.comparison import compare_systems
from fairseq_indic.evaluation.formatting import build_json_records, format_tsv
from fairseq_indic.evaluation.scores import Scorer, run_paired_bootstrap
from fairseq_indic.evaluation.settings import ScoreSettings

REFERENCES = ["a b c d"] * 4
GOOD = ["a b c d", "a b c x", "a b x x", "a x x x"]  # word precision 100, 75, 50, 25
POOR = ["a b x x", "x x x x", "a x x x", "a x x x"]


def test_paired_bootstrap_matches_sacrebleu(monkeypatch):
    monkeypatch.setattr("fairseq_indic.evaluation.scores._MAX_SAMPLED_INDICES", 500)
    random = Random(1)
    references, *outputs = ([" ".join(random.choices("abc", k=9)) for _ in range(41)] for _ in range(3))
    test = PairedTest(list(zip("xy", outputs, strict=True)), {"BLEU": sacrebleu.BLEU()}, [references], test_type="bs")
    expected = test()[1]["BLEU"]
    scorer = Scorer([references], "en")
    results = [
        system["bleu"] for system in run_paired_bootstrap([scorer.score(output) for output in [*outputs, outputs[0]]])
    ]
    assert [(actual.high - actual.low) / 2 for actual in results[:2]] == pytest.approx(
        [result.ci for result in expected], rel=1e-4
    )
    assert [actual.p_value for actual in results] == [None, pytest.approx(expected[1].p_value), 1]


def test_document_score_equals_corpus_score_of_its_sentences(write_lines):
    settings = ScoreSettings(("chrf++",), documents=write_lines("docs", "news\t=x", "y", "=x", "y"))
    comparison = compare_systems([write_lines("good", *GOOD)], [write_lines("ref", *REFERENCES)], "en", settings)
    first, second = (corpus_score("chrf++", GOOD[start::2], [REFERENCES[:2]], "en") for start in (0, 1))
    assert build_json_records(comparison, "document")[0]["documents"] == [
        {"document": "=x", "chrf++": pytest.approx(first)},
        {"document": "y", "chrf++": pytest.approx(second)},
    ]
    assert (
        format_tsv(comparison, "document") == f"system\tdocument\tchrf++\ngood\t'=x\t{first:.2f}\ngood\ty\t{second:.2f}"
    )


def compute_correlations(write_lines, human, systems=(GOOD,), documents="pqrs"):
    paths = [write_lines(f"{name}.txt", *lines) for name, lines in zip("abc", systems, strict=False)]
    settings = ScoreSettings(
        ("precision",), human=write_lines("human", human), documents=write_lines("docs", *documents)
    )
    comparison = compare_systems(paths, [write_lines("ref", *REFERENCES)], "en", settings)
    return [system.correlation["precision"] for system in comparison.systems]


@pytest.mark.parametrize(
    ("human", "level"),
    [
        ("4\n2\n3\n1\n", "sentence"),
        ("Score\n4\n2\n3\n1", "sentence"),
        ("sentence\tscore\n4\t1\n3\t3\n2\t1\n2\t3\n1\t4\n1\tNA", "sentence"),
        ('Ratings\n\n"Score";"Document";Note\n4;p;"a; b"\n2;q\n;;\n3;r\n1;s', "document"),
        ("system, document, score\na, p, 4\na.txt, q, 2\na, r, 3\na, s, 1", "document"),
    ],
)
def test_correlation_reads_every_human_score_format(write_lines, human, level):
    (correlation,) = compute_correlations(write_lines, human)
    assert (correlation.level, correlation.count) == (level, 4)
    assert (correlation.pearson, correlation.kendall) == pytest.approx((4 / 5, (5 - 1) / 6))


def test_correlation_is_per_system_and_undefined_for_constant_scores(write_lines):
    good, poor = compute_correlations(write_lines, "1 3\n2 3", (GOOD, POOR), documents="ppqq")
    assert (good.level, good.pearson, poor.pearson) == ("document", pytest.approx(-1), None)


def test_correlation_at_system_level(write_lines):
    correlation = compute_correlations(write_lines, "system,score\na,60\nb,70\nc,90", (GOOD, POOR, REFERENCES))[0]
    assert (correlation.level, correlation.count, correlation.kendall) == ("system", 3, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("human", "message"),
    [
        ("1\n2\n3", "3 lines of scores, for 4 sentences"),
        ("1\n2,5,1\n3\n4", "line 2: '2,5,1' is not a number"),
        ("sentence,score\n1,2,5", "line 2, has more cells"),
        ("sentence,score\n0,1\n1,2", "no sentence '0'"),
        ("system,score\nz,1", "no system 'z'"),
        ("id,score\n1,1", "It has: id, score"),
        ("sentence,score\n1,1", "at least two"),
    ],
)
def test_read_human_scores_rejects_invalid_file(write_lines, human, message):
    with pytest.raises(UserError, match=message):
        compute_correlations(write_lines, human)


def test_score_command_writes_json_text_and_html(write_lines, cli):
    options = ["score", "-t", "en", "--ref", write_lines("ref", *REFERENCES), write_lines("good", *GOOD), "-"]
    good, poor = json.loads(cli(*options, "--metrics", "BLEU, precision", "--json", stdin="\n".join(POOR)).stdout)
    assert (good["system"], good["precision"], poor["precision"]) == ("good", 62.5, 25)
    assert good["bleu"] == pytest.approx(sacrebleu.corpus_bleu(GOOD, [REFERENCES]).score)
    text = cli(*options, "--html", "report.html", stdin="\n".join(GOOD)).stdout
    assert f"BLEU     {good['bleu']:.2f}" in text and "p = 1.000" in text and good["signatures"]["bleu"] in text
    assert "p = 1.000" in Path("report.html").read_text(encoding="utf-8")


def test_score_command_does_not_overwrite_input(write_lines, cli):
    good = write_lines("good", *GOOD)
    result = cli(
        "score", "-t", "en", "--ref", write_lines("ref", *REFERENCES), good, "--html", good.resolve(), status=2
    )
    assert "one of the inputs" in result.stderr
    assert good.read_text().splitlines() == GOOD


def test_score_command_writes_submission_without_references(write_lines, cli):
    source = write_lines("source.sgm", '<srcset setid="t"><doc docid="d"><seg id="1">one</seg></doc></srcset>')
    cli("score", "-t", "hi", write_lines("team.hi", "एक"), "--source", source, "--submission", "out.sgm")
    assert '<doc docid="d" sysid="team">\n<p>\n<seg id="1">एक</seg>' in Path("out.sgm").read_text(encoding="utf-8")
