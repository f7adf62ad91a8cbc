# ruff: noqa: SIM905
"""Each span and tag appears once in the output, whatever the model does to the placeholders."""

import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.spans import PLACEHOLDERS, find_spans
from fairseq_indic.translation.engines.base import Hypothesis


@pytest.mark.parametrize(("output", "expected"), [("विटामिन सी.", "विटामिन सी?"), ("पाँच पी. एम.", "पाँच पी. एम.?")])
def test_final_period_is_kept_only_after_initials(make_stub_translator, output, expected):
    assert make_stub_translator(lambda sentence: output, spoken=True).translate(["What?"]) == [expected]


def test_empty_translation_falls_back_to_source(make_stub_translator):
    assert make_stub_translator(lambda sentence: "").translate(["call 100 now", "hello"]) == ["call 100 now", "hello"]


def test_alignment_indexes_words_of_whole_line(make_stub_translator):
    def reverse_words(sentence):
        words = sentence.split()
        return [Hypothesis(" ".join(words[::-1]), 0, [{index: 1.0} for index in reversed(range(len(words)))])]

    ((best,),) = make_stub_translator(reverse_words, spoken=True).alternatives(
        ["- Come here. Pay <b>50</b> now 🙂"], alignments=True
    )
    assert best.text == "- here Come। now <b>50</b> Pay 🙂"
    assert best.alignment == ((0, 0), (1, 2), (2, 1), (3, 5), (4, 4), (5, 3), (6, 6))


SPANS = (
    "5 60 4.375 ₹2,000 10:30 asha@example.org https://example.org/a?b=1 @asha {name} %d 🙂 <br> <name> \ufdd0".split()
)


def make_corrupting_model(seed):
    """Simulate a model that shuffles, drops, repeats and invents placeholders, and joins them to adjacent words."""

    def translate_sentence(sentence):
        rng = random.Random(f"{seed}{sentence}")
        source = sentence.split()
        words = rng.choices(
            [*(c for c in sentence if c in PLACEHOLDERS), "शब्द", "word", PLACEHOLDERS[9]], k=rng.randint(0, 9)
        )
        text = "".join(word + rng.choice([" ", " ", "", ".", "-", ","]) for word in words)
        attention = [{rng.randrange(len(source)): 1.0} for _ in text.split()]
        return [Hypothesis(text, 0, attention if seed % 2 else None)]

    return translate_sentence


def make_aligned_model(text, *source_words):
    return lambda sentence: [Hypothesis(text, 0, [{word: 1.0} for word in source_words])]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*SPANS, "send", "it", "now."]), max_size=45), st.integers(0, 99), st.booleans())
def test_every_span_is_restored_exactly_once(make_stub_translator, words, seed, spoken):
    text = " ".join(words)
    (translation,) = make_stub_translator(make_corrupting_model(seed), spoken=spoken, max_words=8).translate([text])
    assert Counter(span.text for span in find_spans(translation)) == Counter(span.text for span in find_spans(text))


markup = st.recursive(
    st.sampled_from(["go ", "home", "Stop. ", " 5 ", "🙂", "<br/>", "\t", ""]),
    lambda inner: st.lists(inner).map("".join) | st.builds("<{0}>{1}</{0}>".format, st.sampled_from("bipg"), inner),
    max_leaves=30,
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(markup, st.integers(0, 99), st.booleans())
def test_markup_stays_complete_and_well_formed(make_stub_translator, text, seed, spoken):
    (translation,) = make_stub_translator(make_corrupting_model(seed), spoken=spoken).translate([text])
    before, after = (ElementTree.fromstring(f"<r>{xml}</r>") for xml in (text, translation))
    assert Counter(element.tag for element in after.iter()) == Counter(element.tag for element in before.iter())
    assert [translation.count(protected) for protected in "5🙂\t"] == [text.count(protected) for protected in "5🙂\t"]


def test_dropped_placeholder_is_inserted_at_attention_peak(make_stub_translator):
    assert make_stub_translator(make_aligned_model("कल बजे जगाओ", 3, 2, 0)).translate(["wake at 7 tomorrow"]) == [
        "कल 7 बजे जगाओ"
    ]


def test_repeated_placeholder_keeps_copy_with_most_attention(make_stub_translator):
    assert make_stub_translator(make_aligned_model(f"{PLACEHOLDERS[0]} कल {PLACEHOLDERS[0]} बजे", 0, 2, 1, 1)).translate(
        ["at 7 tomorrow"]
    ) == ["कल 7 बजे"]


def test_case_suffix_attaches_to_numbers_only(make_stub_translator):
    translator = make_stub_translator(lambda sentence: f"{PLACEHOLDERS[0]}కి {PLACEHOLDERS[1]}కి", target="te")
    assert translator.translate(["at 7 to asha@example.org"]) == ["7కి asha@example.org కి"]


def test_tags_are_projected_through_reordering(make_stub_translator):
    translator = make_stub_translator(make_aligned_model("लाल किताब पढ़ो।", 2, 3, 0))
    assert translator.translate(
        ['<i>Read</i> the <a href="x"><b>red</b> book</a>.', "**Read** the [red book](x)."]
    ) == [
        '<a href="x"><b>लाल</b> किताब</a> <i>पढ़ो</i>।',
        "[लाल किताब](x) **पढ़ो**।",
    ]


@pytest.mark.parametrize(
    ("target", "text", "output", "expected"),
    [
        ("hi", "copy %d files from %s", "{1} से {0} फ़ाइलें लाओ।", "%d फ़ाइलें %s से लाओ।"),
        ("hi", "copy %1$d files from %2$s", "{1} से {0} फ़ाइलें लाओ।", "%2$s से %1$d फ़ाइलें लाओ।"),
        ("en", "{} from {:d} files", "get {1} files from {0}.", "get from {} {:d} files."),
    ],
)
def test_sequential_specifiers_keep_source_order(make_stub_translator, target, text, output, expected):
    translator = make_stub_translator(lambda sentence: output.format(*PLACEHOLDERS), target=target)
    assert translator.translate([text]) == [expected]


def test_specifier_with_counted_noun_keeps_source_order(make_stub_translator):
    translator = make_stub_translator(lambda sentence: "{1} से {0} हटा दो".format(*PLACEHOLDERS), target="hi")
    [output] = translator.translate(["Delete %d days from %s"])
    assert output.index("%d") < output.index("%s")


def test_many_tags_are_projected_in_linear_time(make_stub_translator):
    text = " ".join(["<b>go</b> home"] * 3000)  # a quadratic search would need minutes
    assert make_stub_translator(str).translate([text]) == [text]
