import pytest

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.number_words import fold_tokens, get_number_grammar
from fairseq_indic.text.units import get_unit_vocabulary


def parse_certain_values(text, language):
    return [
        number.value for number in get_number_grammar(language).parse_numbers(fold_tokens(text)) if number.is_certain
    ]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Forty-five", [45]),
        ("en", "two thousand five hundred and six", [2506]),
        ("en", "between one thousand and two thousand", [1000, 2000]),
        ("en", "five, six or 2.5 million", [5, 6, 2_500_000]),
        ("en", "one of them on the twenty third", []),
        ("hi", "दो लाख पैंतालीस हजार", [245_000]),
        ("hi", "चालीस पाँच", [40, 5]),
        ("hi", "बत्ती बंद कर दो", []),
        ("bn", "নব্বই", [90]),
        ("ta", "நாற்பத்து ஐந்து", [45]),
        ("te", "రెండు వేల ఐదు వందలు", [2500]),
        ("ur", "پانچ سو", [500]),
        ("su", "opat puluh lima", [45]),
    ],
)
def test_parse_numbers(language, text, expected):
    assert parse_certain_values(text, language) == expected


@pytest.mark.parametrize("language", LANGUAGES)
def test_spelled_numbers_parse_to_their_values(language):
    grammar = get_number_grammar(language)
    for value in (2, 13, 45, 90):
        assert [number.value for number in grammar.parse_numbers(fold_tokens(grammar.spell_number(value)))] == [value]


@pytest.mark.parametrize(
    ("language", "hour", "period", "expected"),
    [
        ("hi", 6, "am", "सुबह 6 बजे"),
        ("hi", 12, "pm", "दोपहर 12 बजे"),
        ("hi", 12, "am", "रात 12 बजे"),
        ("bn", 6, "pm", "সন্ধ্যা 6টা"),
        ("en", 2, "night", "2 am"),
        ("en", 11, "night", "11 pm"),
        ("en", 4, None, "4 o'clock"),
        ("sat", 6, "pm", "6 pm"),
    ],
)
def test_format_time(language, hour, period, expected):
    assert get_unit_vocabulary(language).format_time(str(hour), hour, period) == expected
