import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.languages import LANGUAGES, choose_direction, filter_directions, find_language


@pytest.mark.parametrize("name", ["hi", "hin", "hin_Deva", "hi-IN", "Hindi", " HI ", "हिन्दी"])
def test_find_language_accepts_codes_tags_and_names(name):
    assert find_language(name) is LANGUAGES["hi"]


def test_language_table_has_scheduled_languages_english_and_sundanese():
    scheduled = "asm ben brx doi guj hin kan kas gom mai mal mni mar npi ory pan san sat snd tam tel urd"
    assert {find_language(code).code for code in [*scheduled.split(), "eng", "sun"]} == set(LANGUAGES)
    assert len(LANGUAGES) == 24


@pytest.mark.parametrize(
    ("name", "code"),
    [("fr", "fr"), ("fra", "fr"), ("fre", "fr"), ("French", "fr"), ("bho_Deva", "bho"), ("dra", "dra")],
)
def test_find_language_returns_no_scripts_for_unlisted_language(name, code):
    assert (find_language(name).code, find_language(name).scripts) == (code, ())


@pytest.mark.parametrize("name", ["", "xx", "zzz", "xyz", "hindii", "train.en", "12", "../en"])
def test_find_language_rejects_unknown_name(name):
    with pytest.raises(UserError, match="is not a language"):
        find_language(name)


DIRECTIONS = [("en", "hi"), ("en", "te"), ("hi", "en")]


@pytest.mark.parametrize(
    ("source", "target", "expected_indices"),
    [(None, "", [0, 1, 2]), ("English", None, [0, 1]), (None, "tel,en", [1, 2]), ("hi", "te", [])],
)
def test_filter_directions_matches_names_and_lists(source, target, expected_indices):
    assert filter_directions(DIRECTIONS, source, target) == [DIRECTIONS[index] for index in expected_indices]


def test_choose_direction_infers_unambiguous_side():
    assert choose_direction(DIRECTIONS, None, "Telugu") == ("en", "te")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("ta", "hi", "from English and Hindi, not Tamil"),
        ("hi", "te", "into English, not Telugu"),
        ("en", None, "-t hi or te"),
    ],
)
def test_choose_direction_rejects_unsupported_or_ambiguous_languages(source, target, message):
    with pytest.raises(UserError, match=message):
        choose_direction(DIRECTIONS, source, target)
