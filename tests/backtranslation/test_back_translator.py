import pytest

from fairseq_indic.backtranslation.back_translator import BLANK_TOKEN, add_noise
from fairseq_indic.translation.verification.checks import is_repetitive


def test_add_noise_rates_and_shuffle_distance():
    noised = add_noise(" ".join(map(str, range(5000))), "line", 1).split()
    assert 4430 < len(noised) < 4570
    assert 430 < noised.count(BLANK_TOKEN) < 570
    numbers = [int(word) for word in noised if word != BLANK_TOKEN]
    assert max(max(numbers[max(0, n - 9) : n + 1]) - number for n, number in enumerate(numbers)) == 3


def test_add_noise_depends_only_on_seed_and_source():
    text = " ".join("abcdefghijklmnopqrst")
    assert len({add_noise(text, line, seed) for line in ("एक", "दो") for seed in (1, 2) for _ in range(3)}) == 4


def test_add_noise_never_deletes_every_word():
    assert {add_noise("yes", str(line), 1) for line in range(100)} == {"yes"}


@pytest.mark.parametrize(
    ("translation", "source", "expected"),
    [
        ("go to it go to me go to it go to", "वहाँ जाओ", True),
        ("holy holy holy holy is he", "पवित्र पवित्र पवित्र पवित्र है वह", False),
        ("the son of the king of the land of the north", "उत्तर देश के राजा का पुत्र", False),
    ],
)
def test_is_repetitive_discounts_repetition_in_source(translation, source, expected):
    assert is_repetitive(translation, source) == expected
