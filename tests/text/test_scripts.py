import random
import unicodedata

import pytest
import regex

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS, OTHER_SCRIPT, get_script, get_transliterator

LANGUAGE_SCRIPTS = [(language.code, script) for language in LANGUAGES.values() for script in language.scripts]
BRAHMIC = [(code, script) for code, script in LANGUAGE_SCRIPTS if script in BRAHMIC_BLOCK_STARTS]


def list_letters(script):
    return [
        chr(code)
        for code in range(BRAHMIC_BLOCK_STARTS[script], BRAHMIC_BLOCK_STARTS[script] + 128)
        if regex.match(r"\P{Cn}", chr(code))
    ]


def generate_texts(alphabets, count):
    rng = random.Random(0)
    for _ in range(count):
        yield "".join(rng.choice(rng.choice(alphabets)) for _ in range(rng.randint(1, 12)))


@pytest.mark.parametrize(
    ("language", "native", "devanagari"),
    [
        ("te", "భారతదేశం ౧౨।", "भारतदेशं १२।"),
        ("ta", "தமிழ் அவன் கற்றேன் கொடு", "तमिऴ् अवऩ् कऱ्ऱेऩ् कॊटु"),
        ("ml", "അവൻ ഗൗരി", "अवन्\u200d गौरि"),
        ("bn", "হঠাৎ বড়", "हठात्\u200d बड़"),
        ("as", "ভাৰত গুৱাহাটী", "भारत गुवाहाटी"),
        ("pa", "ਪੰਜਾਬ", "पंजाब"),
        ("or", "ସ୍ୱର", "स्वर"),
        ("gu", "ભારત", "भारत"),
        ("kn", "ಭಾರತ", "भारत"),
        ("hi", "भारत", "भारत"),
        ("ur", "بھارت", "بھارت"),
        ("sat", "ᱥᱟᱱᱛᱟᱲᱤ", "ᱥᱟᱱᱛᱟᱲᱤ"),
        ("en", "India, भारत", "India, भारत"),
        ("te", "అది क", "अदि \U000f0915"),
    ],
)
def test_transliterator_mapping_is_stable(language, native, devanagari):
    script = get_transliterator(language, LANGUAGES[language].scripts[0])
    assert script.to_devanagari(normalize(native)) == normalize(devanagari)
    assert script.to_native_script(normalize(devanagari)) == normalize(native)


@pytest.mark.parametrize(("language", "script"), LANGUAGE_SCRIPTS)
def test_transliterator_round_trips_normalized_text(language, script):
    transliterator = get_transliterator(language, script)
    all_letters = [letter for block in BRAHMIC_BLOCK_STARTS for letter in list_letters(block)]
    native = list_letters(script if script in BRAHMIC_BLOCK_STARTS else "Deva")
    signs = [letter for letter in native if unicodedata.combining(letter)]
    alphabets = [native, native, native, signs, list_letters("Deva"), all_letters, " \u200c\u200d।a1.ب"]
    for text in map(normalize, [*all_letters, *generate_texts(alphabets, 400)]):
        assert transliterator.to_native_script(transliterator.to_devanagari(text)) == text


@pytest.mark.parametrize(("language", "script"), BRAHMIC)
def test_to_native_script_emits_only_native_letters(language, script):
    transliterator, allowed = get_transliterator(language, script), {*list_letters(script), *" ।॥\u200d"}
    native_block = [
        chr(BRAHMIC_BLOCK_STARTS[script] + offset) for offset in range(128)
    ]  # includes unassigned code points
    for text in [
        *list_letters("Deva"),
        *generate_texts([list_letters("Deva"), list_letters("Deva"), native_block, " \u200d"], 200),
    ]:
        native_text = transliterator.to_native_script(text)
        assert set(native_text) <= allowed
        assert all(word == normalize(word) for word in native_text.split())


@pytest.mark.parametrize(
    ("language", "model_output", "native_text"),
    [
        ("ta", "गंभीर", "கம்பீர"),
        ("ta", "कृष्ण", "க்ரிஷ்ண"),
        ("bn", "वॆळि", "বেলি"),
        ("te", "ऑफिस", "ఓఫిస"),
        ("hi", "कॊऴि", "कोळि"),
        ("te", "ि ्रा क", "రా క"),
    ],
)
def test_to_native_script_substitutes_missing_letters(language, model_output, native_text):
    assert get_transliterator(language, LANGUAGES[language].scripts[0]).to_native_script(model_output) == native_text


@pytest.mark.parametrize(("language", "script"), BRAHMIC)
def test_to_native_script_keeps_every_consonant_and_vowel(language, script):
    assert all(get_transliterator(language, script).to_native_script(chr(code)) for code in range(0x904, 0x93A))


def test_get_script_covers_vowel_signs_but_not_shared_characters():
    assert list(map(get_script, "aकाி్کᱥꯀя")) == [
        "Latn",
        "Deva",
        "Deva",
        "Taml",
        "Telu",
        "Arab",
        "Olck",
        "Mtei",
        OTHER_SCRIPT,
    ]
    assert set(map(get_script, "1४। \u200c\u0301🙂")) == {None}
