import math

import pytest

from fairseq_indic import Translator, UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.engines.wrappers import LexiconAlignmentEngine

MISALIGNED_ATTENTION = [{0: 0.1, 1: 0.2, 2: 0.7}, {0: 0.6, 1: 0.1, 2: 0.3}, {0: 0.8, 1: 0.1, 2: 0.1}]


@pytest.mark.parametrize(("attention", "unknown_word_index"), [(MISALIGNED_ATTENTION, 0), (None, 2)])
def test_lexicon_overrides_attention_for_known_words(make_stub_translator, attention, unknown_word_index):
    links = {"red": {"लाल": 9}, "books": {"किताबें": 9}}
    lexicon = Lexicon(links, {"red": 10, "books": 10}, {"लाल": 9, "किताबें": 9})
    engine = make_stub_translator(lambda sentence: [Hypothesis("लाल किताबें पढ़ो।", 0, attention)]).engine
    translator = Translator(LexiconAlignmentEngine(engine, lexicon), "en", "hi")
    assert translator.translate(["Read <b>red</b> Books."]) == ["<b>लाल</b> किताबें पढ़ो।"]
    ((best,),) = translator.alternatives(["Read red Books."], alignments=True)
    assert set(best.alignment) == {(1, 0), (2, 1), (unknown_word_index, 2)}


def make_table_model(table):
    return lambda sentence: [Hypothesis(text, math.log(probability)) for text, probability in table[sentence].items()]


def test_pivot_multiplies_scores_and_merges_paths(make_stub_translator):
    first = make_stub_translator(make_table_model({"घर": {"house": 0.5, "home": 0.4}}), "hi", "en")
    second = make_stub_translator(
        make_table_model({"house": {"மனை": 0.6, "வீடு": 0.3}, "home": {"வீடு": 0.5, "இல்லம்": 0.1}}), "en", "ta"
    )
    pivot_translator = first.via(second)
    (nbest,) = pivot_translator.alternatives(["घर"], n_best=3)
    assert [result.text for result in nbest] == ["வீடு", "மனை", "இல்லம்"]
    assert [math.exp(result.score) for result in nbest] == pytest.approx([0.5 * 0.3 + 0.4 * 0.5, 0.5 * 0.6, 0.4 * 0.1])
    assert pivot_translator.translate(["घर"]) == ["வீடு"]
    assert (pivot_translator.source_language, pivot_translator.target_language) == ("hi", "ta")


def test_pivot_repairs_placeholder_with_composed_attention(make_stub_translator):
    first = make_stub_translator(lambda sentence: [Hypothesis("wake early", 0, [{2: 1.0}, {0: 1.0}])], "hi", "en")
    second = make_stub_translator(lambda sentence: [Hypothesis("சீக்கிரம் எழுப்பு", 0, [{1: 1.0}, {0: 1.0}])], "en", "ta")
    assert first.via(second).translate(["7 बजे जगाओ"]) == ["7 சீக்கிரம் எழுப்பு"]


def test_pivot_rejects_mismatched_languages(make_stub_translator):
    with pytest.raises(UserError, match="into Hindi, but the second translates from English"):
        make_stub_translator().via(make_stub_translator())


def test_pivot_preserves_final_punctuation(make_stub_translator):
    second = make_stub_translator(lambda sentence: sentence.rstrip(".?"), "en", "hi", spoken=True)
    assert make_stub_translator(str, "su", "en").via(second).translate(["Hayu. Naha?"]) == ["Hayu। Naha?"]
