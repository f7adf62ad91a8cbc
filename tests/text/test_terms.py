import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.terms import extract_terms


@pytest.mark.parametrize(
    ("language", "forms", "term"),
    [
        ("en", "connect Connected connections", "connect"),
        ("en", "café CAFE cafe's", "cafe"),
        ("hi", "लड़का लड़के लड़कों लडका", "लडक"),
        ("hi", "हिन्दी हिंदी", "हिंद"),
        ("hi", "नेता नेताओं", "नेत"),
        ("hi", "रास्ता रास्ते रास्तों", "रास्त"),
        ("hi", "computer computers", "comput"),
        ("hi", "2,45,000 245,000 २४५०००", "245000"),
        ("mr", "घर घरात घराच्या घरांमध्ये", "घर"),
        ("mr", "भारत भारतात भारताचा भारतातील", "भारत"),
        ("bn", "কলকাতা কলকাতায় কলকাতার", "কলকাত"),
        ("gu", "ગુજરાત ગુજરાતમાં ગુજરાતનો", "ગુજરાત"),
        ("ta", "மரம் மரங்கள் மரத்தில் மரங்களை", "மர"),
        ("te", "పుస్తకం పుస్తకాలు పుస్తకంలో పుస్తకాన్ని", "పుస్తక"),
        ("te", "హైదరాబాద్ హైదరాబాద్\u200cలో", "హైదరాబాద"),
        ("te", "అనిల్ అనిల్\u200cకి అనిల్తో", "అనిల"),
        ("kn", "ಪುಸ್ತಕ ಪುಸ್ತಕಗಳು ಪುಸ್ತಕದಲ್ಲಿ", "ಪುಸ್ತಕ"),
        ("ml", "കേരളം കേരളത്തിലെ കേരളത്തിൽ", "കേരള"),
        ("ur", "کتاب کتابوں كتابيں", "کتاب"),
    ],
)
def test_extract_terms_conflates_inflections(language, forms, term):
    assert extract_terms(forms, language) == [term] * len(forms.split())


def test_extract_terms_drops_only_stop_words():
    assert extract_terms("The U.S. told us of 1,2 or 3.5 in the 19th.", "en") == ["us", "told", "1", "2", "3.5", "19"]
    assert extract_terms("यह पानी की बात है।", "hi") == ["पान", "बात"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(), st.sampled_from([*LANGUAGES, "fr"]))
def test_extract_terms_returns_no_white_space(text, language):
    assert all(term.split() == [term] for term in extract_terms(text, language))
