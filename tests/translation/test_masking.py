import pytest

from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy
from fairseq_indic.text.spans import PLACEHOLDERS


@pytest.mark.parametrize("number", ["1 000 000", "₹12\u202f500", "98 76 54 32 10", " ".join("471982365091827364")])
def test_digit_groups_form_one_span(make_stub_translator, number):
    translator = make_stub_translator(lambda sentence: " ".join(sentence.split()[::-1]))
    assert translator.translate([f"send {number} now"]) == [f"now {number} send"]


def test_sentence_is_split_only_beyond_placeholder_limit(make_stub_translator):
    translator = make_stub_translator(str)
    texts = [" ".join(["<b>go</b>"] * 20), " ".join(["add (1 2)"] * 17)]
    assert translator.translate(texts) == texts
    assert sorted(len(sentence.split()) for sentence in translator.engine.inputs) == [20, 33]


@pytest.mark.parametrize("name", ["p", "figure", "details"])
def test_unclosed_block_tag_is_boundary(make_stub_translator, name):
    translator = make_stub_translator()
    assert translator.translate([f"<{name}>come here\ngo</{name}>"]) == [f"<{name}>COME HERE\nGO</{name}>"]
    assert translator.engine.inputs == ["come here", "go"]


def test_engine_input_has_placeholders_and_no_tags(make_stub_translator):
    translator = make_stub_translator()
    translator.translate(["<p>🎉 Send <b>₹500</b>, to (@asha) 🎉</p><p>Solve 5 + x</p>", "page %d/%d", "a 5-page plan"])
    assert sorted(translator.engine.inputs) == [
        *(text.format(*PLACEHOLDERS) for text in ("Send {0}, to {1}", "Solve {0}", "a {0} page plan", "page {0}"))
    ]


def test_placeholder_strategy_limits_count_and_skips_kinds(make_stub_translator):
    strategy = PlaceholderStrategy(("<ID1>",), unmasked_kinds=frozenset({"number"}))
    translator = make_stub_translator(str, placeholder_strategy=strategy)
    text = "send 5 to @asha or @ravi now"
    assert translator.translate([text]) == [text]
    assert translator.engine.inputs == [f"send 5 to {PLACEHOLDERS[0]} or", f"{PLACEHOLDERS[0]} now"]
    second = make_stub_translator(str, "hi", "ta", placeholder_strategy=strategy)
    assert make_stub_translator(str).via(second).translate([text]) == [text]
    assert [sentence.count(PLACEHOLDERS[0]) for sentence in second.engine.inputs] == [1, 1, 1]


def test_numbers_use_numeral_placeholders_and_are_restored(make_stub_translator):
    strategy = PlaceholderStrategy(("X1", "X2"), numeral_forms=("117", "127"))
    model_inputs = []

    def copy_sentence(sentence):
        model_inputs.extend(strategy.encode([sentence]))
        return strategy.decode(model_inputs[-1])

    text = "call {name} on 12/03"
    assert make_stub_translator(copy_sentence, placeholder_strategy=strategy).translate([text]) == [text]
    assert model_inputs == ["call X1 on 127"]
    [repaired] = make_stub_translator(lambda _: "बुलाओ", placeholder_strategy=strategy).translate([text])
    assert sorted(repaired.split()) == ["12/03", "{name}", "बुलाओ"]
