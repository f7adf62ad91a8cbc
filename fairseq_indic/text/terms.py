"""Term extraction for search and keywords: spelling folding, stop word removal and light stemming.

The suffix lists are model-written. An INDEX stores stems, so changing them requires a new version of that format.
"""

__lazy_modules__ = ["snowballstemmer"]

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import regex
import snowballstemmer

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.normalization import NUKTAS, normalize
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH, WordCache


class _SuffixRules(NamedTuple):
    """The case, number, clitic and frequent verb suffixes of one language."""

    suffixes: str  # separated by white space
    max_suffix_count: int = 1  # suffixes stripped from one word
    min_stem_length: int = 2  # letters, not counting vowel signs


_HINDI_RULES = _SuffixRules(
    """ा ि ी ु ू े ो ें ों ीं ां ाएं ाओं ाएँ ुओं ुएं ियां ियों िया ीय ियो ाई ाए ाया ाये ायी ाईं िए िये ता ती ते तीं ताओं
    ताएं ना नी ने नाओं नाएं ाता ाती ाते ाना ाने ाकर कर ेगा ेगी ेंगे ेंगी ूंगा ूंगी ोगे ोगी ाएगा ाएगी ाएंगे"""
)
_BENGALI_SUFFIXES = """া ি ী ু ে ো ের র য় য়ে য়ের
    াতে িতে ীতে ুতে োতে েতে কে রা েরা দের দেরকে গুলি গুলো গুলির গুলোর গুলিতে গুলোতে গুলিকে টি টা টির
    টার টিতে টিকে ই ও েছে েছেন েছিল েছিলেন ছে ছেন ছিল ছিলেন বে বেন লেন েন ীয়"""

_SUFFIX_RULES = {
    **dict.fromkeys(("hi", "doi", "mai", "brx"), _HINDI_RULES),
    "as": _SuffixRules("া ি ী ু ে ো ৰ ত ক লৈ ৰে েৰে ৰপৰা বোৰ সমূহ সকল বিলাক টো টি খন জন জনী ই য়ে ও িছে িছিল িলে িব িবলৈ", 4),
    "bn": _SuffixRules(_BENGALI_SUFFIXES, 4),
    "gu": _SuffixRules("ા િ ી ુ ં ું ાં ે ો ઓ એ નો ની નું ના નાં ને માં માંથી થી વું વા તો તી તા તું શે ્યો ્યા ્યું", 4),
    "kn": _SuffixRules(
        """ಾ ಿ ೀ ು ೂ ೆ ೇ ೋ ್ ಗಳ ನ್ನು ವನ್ನು ಯನ್ನು ಲ್ಲಿ ದಲ್ಲಿ ಯಲ್ಲಿ ನಲ್ಲಿ ಿನಲ್ಲಿ ಿಂದ ದಿಂದ ಯಿಂದ ನಿಂದ ಗೆ ಿಗೆ ಕ್ಕೆ ದ ಯ ಿನ ವು ಯು ರು ವೂ
        ಯೂ ೊಂದಿಗೆ ಗಾಗಿ ಕ್ಕಾಗಿ ವಾಗಿ ಯಾಗಿ ಾಗಿ ವಾದ ುವ ಲು ುತ್ತದೆ ುತ್ತಾರೆ ಿದೆ ಿದರು ಿತು ಿದ್ದಾರೆ""",
        4,
    ),
    "ml": _SuffixRules(
        """ാ ി ീ ു ൂ െ േ ോ ് ം ും ങ്ങൾ ങ്ങള കൾ കള ുകൾ ുകള മാർ മാര ന്റെ ിന്റെ ുടെ യുടെ ിൽ ില യിൽ യില ത്തിൽ ത്തില ത്തിന ത്തിന്റെ ത്ത
        ിന ക്ക ിക്ക യ്ക്ക ുക്ക ോട യോട ിലേക്ക യിലേക്ക ത്തിലേക്ക യെ യും വും ാൽ ത്താൽ ാണ യാണ മാണ ായ മായ യായ ുള്ള യുള്ള മുള്ള ുന്ന
        ിക്കുന്ന ിച്ച ുക ിക്കുക ാൻ ിക്കാൻ""",
        4,
    ),
    **dict.fromkeys(
        ("mr", "kok"),
        _SuffixRules(
            """ा ि ी ु ू े ो ां ीं ें ूं ्या ्यां चा ची चे च्या ला ना ने नी ात ांत ीत ेत ातील ांतील ीतील ेतील
            मध्ये मधील मधून तून हून वर वरील साठी कडे कडून
            मुळे शी ही णे ण्या तो ते ले ली ल्या णार ून""",
            4,
        ),
    ),
    "ne": _SuffixRules("ा ि ी ु े ो को का की ले लाई मा बाट सँग देखि सम्म हरू हरु नु ने ेको ेका ेकी ्यो ्छ ्छन् ेर", 4),
    "or": _SuffixRules("ା ି ୀ ୁ େ ୋ ର ରେ ରୁ କୁ ଙ୍କ ଙ୍କୁ ମାନେ ମାନ ଗୁଡ଼ିକ ଟି ଟା ିବା ିଲା ିଲେ ିଛି ିଥିଲା ିଥିଲେ ନ୍ତି", 4),
    "pa": _SuffixRules("ਾ ਿ ੀ ੁ ੂ ੇ ੋ ਾਂ ੀਆਂ ਿਆਂ ਿਆ ਾਵਾਂ ੋਂ ਦਾ ਦੀ ਦੇ ਦੀਆਂ ਣਾ ਣੀ ਣੇ ੇਗਾ ੇਗੀ ਣਗੇ"),
    "sa": _SuffixRules("ः ं म् ा ाः ाम् ां ि िः ी ु ुः े ेः ौ ैः ेन ेण स्य ात् ाय ान् ानि ाणि ेषु ानाम् ानां ाणाम् ाणां ेभ्यः ायाः ायाम्"),
    "sd": _SuffixRules("ن ون ين يون و ي ا", 1, 3),
    "su": _SuffixRules("na ana an keun eun", 2, 4),
    "ta": _SuffixRules(
        """ா ி ீ ு ூ ெ ே ை ோ ் ம் ும் கள் கள ங்கள் ங்கள க்கள் க்கள ில் யில் வில் த்தில் ின் யின் வின் த்தின் த்தை யை வை க்கு ுக்கு
        வுக்கு த்துக்கு ிற்கு விற்கு த்திற்கு ால் யால் த்தால் ுடன் யுடன் த்துடன் ோடு ிடம் ிலிருந்து யிலிருந்து த்திலிருந்து ுடைய ிலும்
        யும் மும் ாக மாக யாக ான மான யான ுள்ள க் ச் த் ப் கிறது கிறார் கின்றன ப்பட்ட ப்பட்டது த்தார் ந்தார் ந்தது த்தது ியது வது""",
        4,
    ),
    "te": _SuffixRules(
        """ా ి ీ ు ూ ె ే ో ్ ం ము లు ల ాలు ాల లో ంలో లోని ంలోని కు కి ానికి ను ని ాన్ని తో ంతో పై గా ంగా మైన డం టం ారు ాడు ింది
        ించ స్తుంది స్తారు తుంది""",
        4,
    ),
    "ur": _SuffixRules("وں یں یاں یوں اں ات ے ی ا ہ تا تی تے نا نے", 1, 3),
}

# Group 1 is the word. The rest of a match, such as 's or the th of 19th, belongs to no term.
WORD_PATTERN = regex.compile(
    r"""(?|
        ( \d+ (?: [.٫]\d+ | [,٬](?:\d\d,){0,8}\d{3}(?!\d) )* ) (?: (?i: st|nd|rd|th|['’]?s ) \b )?
      | ( (?: [A-Z]\. ){2,} | \p{Latin} [\p{Latin}\p{M}0-9]* ) (?: ['’] (?i: s|t|d|m|re|ve|ll ) \b )?
      | ( [\p{L}--\p{Latin}] [[\p{L}--\p{Latin}]\p{M}\u200c\u200d]* )
    )""",
    regex.VERBOSE | regex.V1,
)

_IGNORED = [*map(ord, NUKTAS + "\u200c\u200d\u0640\u0670\u0a71,٬"), *range(0x300, 0x370), *range(0x64B, 0x653)]
_FOLDING_TABLE: dict[int, str | None] = {
    **dict.fromkeys(_IGNORED),
    **{ord(variant): standard for variant, standard in zip("ँॉऑॅੰઁૉكيىۂه٫", "ंाआेਂંાکییہہ.", strict=True)},
    **{ord(chillu): letter + "്" for chillu, letter in zip("ൺൻർൽൾൿ", "ണനരലളക", strict=True)},
}
_CONJUNCT_VIRAMAS = "\u094d\u09cd"  # in Devanagari and Bengali, no suffix starts inside a consonant cluster
_TELUGU_VIRAMA = "\u0c4d"  # ends only names and loanwords, so no plural suffix precedes it: అనిల్
# A nasal before a consonant is written either in full or as a dot: हिन्दी and हिंदी.
_FULL_NASAL = re.compile("[ङञणन]्(?=[क-घच-झट-ढत-धशस])|म्(?=[प-भ])")


def extract_words(text: str) -> list[str]:
    """Return the normalized words and numbers of `text`, with their case preserved."""
    return [match[1] for match in WORD_PATTERN.finditer(normalize(text))]


def extract_terms(text: str, language: str) -> list[str]:
    """Return the stem of every word in `text` that is not a stop word. `language` is a language code."""
    return [stem_word(word, language) for word in extract_words(text) if not is_stop_word(word, language)]


def stem_word(word: str, language: str) -> str:
    """Return the stem of a `word` from `extract_words`. In a non-Latin `language`, English is stemmed too."""
    return _get_stem_cache(language)[word]


def is_stop_word(word: str, language: str) -> bool:
    """Return whether `word` is a stop word in `language`. An upper-case abbreviation, such as US or IT, is not."""
    return fold_spelling(word) in _get_folded_stop_words(language) and not (len(word) > 1 and word.isupper())


def fold_spelling(word: str) -> str:
    """Map `word` to a form that ignores case, accents, nuktas, nasal spelling, joiners and the script of digits."""
    if word[:1].isdecimal():
        return "".join(str(unicodedata.decimal(digit, digit)) for digit in word.translate(_FOLDING_TABLE))
    if word.isascii():
        return word.lower().replace(".", "")
    letters = unicodedata.normalize("NFD", word.casefold()).translate(_FOLDING_TABLE)
    return _FULL_NASAL.sub("ं", unicodedata.normalize("NFC", letters))


@cache
def _get_folded_stop_words(language: str) -> frozenset[str]:
    return frozenset(map(fold_spelling, get_stop_words(language)))


@cache
def _get_stem_cache(language: str) -> WordCache[str]:
    strip_suffixes = _build_suffix_stripper(language)
    has_english = language == "en" or (language in LANGUAGES and LANGUAGES[language].scripts[0] != "Latn")

    def compute_stem(word: str) -> str:
        word = fold_spelling(word)
        return _stem_english(word) if has_english and word.isascii() else strip_suffixes(word)

    return WordCache(compute_stem)


def _build_suffix_stripper(language: str) -> Callable[[str], str]:
    if language not in _SUFFIX_RULES:
        return str
    suffix_list, max_suffix_count, min_stem_length = _SUFFIX_RULES[language]
    suffixes = frozenset(fold_spelling(unicodedata.normalize("NFC", suffix)) for suffix in suffix_list.split())
    max_suffix_length = max(map(len, suffixes))

    def strip_suffixes(word: str) -> str:
        for _ in range(max_suffix_count):
            for index in range(max(min_stem_length, len(word) - max_suffix_length), len(word)):
                is_suffix = word[index:] in suffixes and word[index - 1] not in _CONJUNCT_VIRAMAS
                if is_suffix and sum(map(str.isalpha, word[:index])) >= min_stem_length:
                    if word[index:] == _TELUGU_VIRAMA:
                        return word[:index]
                    word = word[:index]
                    break
            else:
                break
        return word

    return strip_suffixes


def _stem_english(word: str) -> str:
    """Apply Porter's original algorithm, which is frozen: stored terms must match those of later queries."""
    if not 3 < len(word) <= MAX_WORD_LENGTH or not word.isalpha():
        return word
    return str(snowballstemmer.stemmer("porter").stemWord(word))  # not cached: it isn't thread-safe
