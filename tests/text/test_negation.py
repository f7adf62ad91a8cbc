import pytest

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.negation import compare_negations, get_negation_detector
from fairseq_indic.text.negation_grammar import NEGATION_GRAMMARS
from fairseq_indic.text.negation_markers import NEGATION_MARKERS


def find_negation(text, language):
    return get_negation_detector(language).find_negation(text.split())


def test_tables_cover_every_language():
    assert set(NEGATION_MARKERS) == set(NEGATION_GRAMMARS) == set(LANGUAGES)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Don’t open it.", (0,)),
        ("en", "She is unable to come, and nobody knows.", (2, 6)),
        ("en", "It is not only cheap but also fast.", ()),
        ("en", "It is cold, isn't it?", ()),
        ("en", "Go to room No. 12 whether or not it is open.", ()),
        ("en", "Take note of the no-fly zone.", ()),
        ("hi", "दरवाज़ा मत खोलो।", (1,)),
        ("hi", "आज ठंड है ना?", ()),
        ("hi", "कोई न कोई आएगा", ()),
        ("hi", "उनका मत है कि यह ठीक है", ()),
        ("bn", "সে আসেনি।", (1,)),
        ("bn", "তিনি কোম্পানি চালান", ()),
        ("ta", "அவர் வரவில்லை.", (1,)),
        ("te", "తలుపు తెరవవద్దు", (1,)),
        ("ml", "ഇത് നല്ല വീടല്ലേ", ()),
        ("ml", "അവൻ വന്നില്ല", (1,)),
        ("ur", "وہ نہیں آیا", (1,)),
    ],
)
def test_explicit_negations_exclude_idioms(language, text, expected):
    assert find_negation(text, language).explicit_indices == expected


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("do not go", "मत जाओ", None),
        ("do not go", "जाओ", "lost"),
        ("it is not possible", "यह असंभव है", None),
        ("do not go without it", "इसके बिना जाओ", "lost"),
        ("tea without sugar", "चीनी वाली चाय", "lost"),
        ("go now", "अभी मत जाओ", "invented"),
        ("I disagree", "मैं सहमत नहीं हूँ", None),
        ("wait until he comes", "जब तक वह नहीं आता रुको", None),
    ],
)
def test_compare_negations(source, translation, expected):
    assert compare_negations(find_negation(source, "en"), find_negation(translation, "hi"), 1) == expected
