import math
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from fairseq_indic.evaluation import report
from fairseq_indic.evaluation.charts import Axis, write_curves
from fairseq_indic.evaluation.comparison import compare_systems
from fairseq_indic.evaluation.report import write_report
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.evaluation.settings import ScoreSettings

MARKUP = '"><script>alert(1)</script>'


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if text.strip():
            self.texts.append((self.lasttag, text.strip()))

    def is_self_contained(self):
        return not any(tag == "script" or {"src", "href"} & set(attributes) for tag, attributes in self.tags)


def test_histogram_and_bucket_boundaries():
    assert report.compute_histogram(np.array([0, 24.9, 25, 100, 250])) == [40, 20, 0, 40]
    labels, bucket_indices = report.assign_buckets([70, 4, 5, 9], report.LENGTH_BUCKET_BOUNDS)
    assert (labels, bucket_indices.tolist()) == (["0–4", "5–9", "60+"], [2, 0, 1, 1])


def test_match_histogram_skips_short_sentences():
    score = Scorer([["a b", "c"]], "en").score(["a b", "c"], ["2-gram"])["2-gram"]
    assert report.compute_match_histogram(score) == [0, 0, 0, 100]


def test_f_measure_is_bucketed_by_frequency():
    references, output = [["the", "cat"], ["the", "yak"]], [["the", "the", "the"], ["yak", "cow"]]
    result = report.compute_f_measure_by_frequency([output], references, {"the": 500, "cat": 1, "yak": 1})
    assert result == (["1", "100–999"], [pytest.approx([200 / 3, 40])])


def test_example_sentences_are_ranked_by_weighted_difference():
    scorer = Scorer([["ab", "cd", "ef", "gh"]], "en")
    scores = [scorer.score(lines)["chrf++"] for lines in (["ab", "c", "x", "x"], ["ab", "cd", "ef", "x"])]
    assert report.select_example_sentences(scores, [1, 1, 1, 1], 5) == [2, 1]
    assert report.select_example_sentences(scores, [1, 25, 1, 1], 1) == [1]
    assert report.select_example_sentences(scores[1:], [1, 1, 1, 1], 5) == [3]


def test_report_highlights_whole_words_and_escapes_text(write_lines):
    outputs = [write_lines("<i>a", "क्षमा करें।", MARKUP), write_lines("b", "क्षमा कीजिए।", "")]
    settings = ScoreSettings(
        source=write_lines("source", "Sorry.", MARKUP), documents=write_lines("docs", MARKUP, MARKUP)
    )
    comparison = compare_systems(outputs, [write_lines("ref", "क्षमा कीजिए।", MARKUP)], "hi", settings)
    write_report(comparison, Path("page.html"), training_text=["क्षमा"])
    page = ParsedPage(Path("page.html"))
    assert page.is_self_contained()
    assert {("mark", "करें।"), ("p", MARKUP), ("bdi", MARKUP), ("bdi", "<i>a")} <= set(page.texts)
    assert ("p", {"lang": "hi", "dir": "auto"}) in page.tags
    assert sum(tag == "figure" for tag, _ in page.tags) == 8
    assert ("title", "b: 50") in page.texts  # one of its two sentences is in the lowest WER bin


def test_curves_overlay_runs_on_shared_axes(tmp_path):
    runs = {
        MARKUP: {"Loss": [(0, 4), (50, math.nan), (100, 2)], "Nothing": []},
        "second": {"Loss": [(100, 3)], "Accuracy": [(1, 1)]},
    }
    write_curves(tmp_path / "page.html", MARKUP, runs, [{"run": MARKUP}, {"chrF++": 48.8123}])
    page = ParsedPage(tmp_path / "page.html")
    assert page.is_self_contained()
    assert [text for tag, text in page.texts if tag == "figcaption"] == ["Loss", "Accuracy"]
    first, second, _ = (
        list(map(float, re.findall(r"[\d.]+", attributes["points"])))
        for tag, attributes in page.tags
        if tag == "polyline"
    )
    assert len(first) == 4 and second == [first[2], (first[1] + first[3]) / 2]
    assert {("bdi", MARKUP), ("bdi", "48.81")} <= set(page.texts)


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0, 47], [0, 10, 20, 30, 40, 50]),
        ([0, 0], [0, 0.2]),
        ([-1, 0.4], [-1, -0.5, 0, 0.5]),
        ([3, 900], [1, 10, 100, 1000]),
    ],
)
def test_axis_ticks_cover_values(values, ticks):
    assert Axis.from_values(values, allow_logarithmic=True).ticks == pytest.approx(ticks)
