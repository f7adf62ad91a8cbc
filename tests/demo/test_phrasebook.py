import pytest

from fairseq_indic.demo import phrasebook
from fairseq_indic.demo.phrasebook import SPLIT_SIZES, build_clause, build_noun_phrase, make_pairs, write_phrasebook

NOUNS = {
    noun.english: noun
    for noun in (*phrasebook.PEOPLE, *phrasebook.RELATIONS, *(entry[0] for entry in phrasebook.OBJECTS))
}
ME = phrasebook.PRONOUNS[0]
GIRLS = build_noun_phrase(NOUNS["girl"], True, phrasebook.THE)
SON = build_noun_phrase(NOUNS["son"], False, phrasebook.POSSESSIVES[0])
SHIRTS = build_noun_phrase(NOUNS["shirt"], True, phrasebook.NEW)
APPLE = build_noun_phrase(NOUNS["apple"], False, phrasebook.A)


@pytest.mark.parametrize(
    ("arguments", "english", "hindi"),
    [
        ((SON, phrasebook.WASH, "past", "statement", SHIRTS), "my son washed new shirts.", "मेरे बेटे ने नई कमीज़ें धोईं।"),
        ((GIRLS, phrasebook.EAT, "past", "question", APPLE), "did the girls eat an apple?", "क्या लड़कियों ने एक सेब खाया?"),
        ((ME, phrasebook.EAT, "future", "statement", APPLE), "I will eat an apple.", "मैं एक सेब खाऊँगा।"),
        ((GIRLS, phrasebook.EAT, "future", "statement", APPLE), "the girls will eat an apple.", "लड़कियाँ एक सेब खाएँगी।"),
        (
            (SON, phrasebook.WASH, "habitual", "statement", SHIRTS),
            "my son washes new shirts.",
            "मेरा बेटा नई कमीज़ें धोता है।",
        ),
        (
            (GIRLS, phrasebook.SELL, "habitual", "negation", SHIRTS),
            "the girls do not sell new shirts.",
            "लड़कियाँ नई कमीज़ें नहीं बेचतीं।",
        ),
        ((ME, phrasebook.BUY, "progressive", "statement", APPLE), "I am buying an apple.", "मैं एक सेब खरीद रहा हूँ।"),
    ],
)
def test_build_clause_applies_agreement(arguments, english, hindi):
    assert build_clause(*arguments) == (english, hindi)


def test_make_pairs_uses_reflexive_possessive():
    translations = [hindi for english, hindi in make_pairs(4000) if english.startswith("I ") and " in my " in english]
    assert translations and all(hindi.startswith("मैं अपने ") for hindi in translations)


def test_write_phrasebook_writes_disjoint_splits(tmp_path):
    write_phrasebook(tmp_path)
    for language in ("en", "hi"):
        splits = {name: (tmp_path / f"{name}.{language}").read_text("utf-8").splitlines() for name in SPLIT_SIZES}
        assert {name: len(lines) for name, lines in splits.items()} == SPLIT_SIZES
        assert len(set().union(*splits.values())) == sum(SPLIT_SIZES.values())
