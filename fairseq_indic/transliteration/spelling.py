"""Candidate spellings of single words: from the pair models, by script conversion, or through Latin."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import compress
from string import ascii_lowercase
from typing import NamedTuple

from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS
from fairseq_indic.transliteration.alphabets import (
    LATIN,
    WritingSystem,
    convert_from_model_alphabet,
    convert_script,
    convert_to_model_alphabet,
    generate_urdu_spellings,
)
from fairseq_indic.transliteration.irregular_words import get_english_spellings, get_native_spellings
from fairseq_indic.transliteration.model import (
    FROM_LATIN,
    HINDI_WEIGHTS,
    SUBSTITUTE_LANGUAGES,
    TO_LATIN,
    find_model_language,
    load_frequencies,
    load_pair_model,
)
from fairseq_indic.transliteration.pair_model import SpellingStyle

MAX_CANDIDATES = 8
_NAME_FREQUENCY_WEIGHT = 0.5  # a name is usually rarer than a word of running text, whose frequency has the weight 1
_HINDI = WritingSystem("hi", "Deva")
_LETTER_NAMES = "ए बी सी डी ई एफ् जी एच् आई जे के एल् एम् एन् ओ पी क्यू आर् एस् टी यू वी डब्ल्यू एक्स् वाई ज़ेड्".split()  # noqa: SIM905
_OTHER_LETTER_NAMES = {
    "Arab": "اے بی سی ڈی ای ایف جی ایچ آئی جے کے ایل ایم این او پی کیو آر ایس ٹی یو وی ڈبلیو ایکس وائی زیڈ",
    "Olck": "ᱮ ᱵᱤ ᱥᱤ ᱰᱤ ᱤ ᱮᱯᱷ ᱡᱤ ᱮᱪ ᱟᱭ ᱡᱮ ᱠᱮ ᱮᱞ ᱮᱢ ᱮᱱ ᱳ ᱯᱤ ᱠᱤᱭᱩ ᱟᱨ ᱮᱥ ᱴᱤ ᱤᱭᱩ ᱵᱷᱤ ᱰᱟᱵᱽᱞᱤᱭᱩ ᱮᱠᱥ ᱣᱟᱭ ᱡᱮᱰ",
}
_FINAL_VIRAMA_SCRIPTS = ("Knda", "Mlym", "Orya", "Taml", "Telu")  # elsewhere a final inherent vowel is silent
_INITIALISM = re.compile("[A-Z]{1,3}|[B-DF-HJ-NP-TV-XZ]{4,6}")
_POSSIBLE_INITIALISM = re.compile("[A-Z]{1,6}|[a-z]{1,2}|[b-df-hj-np-tv-xz]{3,5}")
_INITIALISM_MARGIN = 3.0  # nats by which letter names score above or below the best spelling as a word
_PIVOT_CANDIDATES = 3
_IRREGULAR_URDU_COST = 1.0
_IRREGULAR_WORD_BONUS = 2.0  # nats above the model's best spelling


class Candidate(NamedTuple):
    """One spelling of a word."""

    text: str
    score: float  # the log-probability among the word's candidates


type SpellingScores = dict[str, float]  # unnormalized log-probabilities; empty if the word has no known letter
type Speller = Callable[[Sequence[str]], list[SpellingScores]]


def build_speller(source: WritingSystem, target: WritingSystem) -> Speller | None:
    """Return the function that spells words of `source` in `target`, or None if the pair is not supported."""
    is_supported = (system.script == LATIN or find_model_language(*system) for system in (source, target))
    if source.script == target.script or not all(is_supported):
        return None
    if source.script == LATIN:
        return partial(_spell_from_latin, source, target)
    if target.script == LATIN:
        return partial(_spell_in_latin, source, target)
    if source.script in BRAHMIC_BLOCK_STARTS and target.script in BRAHMIC_BLOCK_STARTS:
        return lambda words: [{convert_script(normalize(word), source, target): 0} for word in words]
    if source.script in BRAHMIC_BLOCK_STARTS and target.script == "Arab":
        return partial(_spell_in_arabic_script, source, target)
    return partial(_spell_via_latin, source, target)


def rank_candidates(scores: Mapping[str, float]) -> list[Candidate]:
    """Return the best MAX_CANDIDATES of the nonempty `scores`, normalized, best first."""
    texts = sorted(scores, key=scores.__getitem__, reverse=True)[:MAX_CANDIDATES]
    best_score = scores[texts[0]]
    log_total = best_score + math.log(sum(math.exp(scores[text] - best_score) for text in texts))
    return [Candidate(text, scores[text] - log_total) for text in texts]


def _spell_from_latin(source: WritingSystem, target: WritingSystem, words: Sequence[str]) -> list[SpellingScores]:
    is_english = source.language == "en"
    style = SpellingStyle.ENGLISH if is_english else SpellingStyle.ROMANIZED
    model_language = find_model_language(*target) or ""
    keys = [convert_to_model_alphabet(word, source, ascii_lowercase) for word in words]
    hindi_weight = HINDI_WEIGHTS[model_language][style]
    spellings = _decode(keys, style, target) if hindi_weight < 1 or model_language == "hi" else [{} for _ in words]
    if hindi_weight > 0 and model_language != "hi":
        for key, scores, hindi_scores in zip(keys, spellings, _decode(keys, style, _HINDI), strict=True):
            if is_english:
                _promote_spellings(hindi_scores, get_native_spellings("hi", True).get(key, []))
            _mix_scores(scores, _convert_hindi_spellings(hindi_scores, target), hindi_weight)
    if is_english:
        _add_frequencies(spellings, target, _NAME_FREQUENCY_WEIGHT)
    is_primary_script = target == WritingSystem.parse(target.language)
    irregular_words = get_native_spellings(target.language, is_english) if is_primary_script else {}
    for word, key, scores in zip(words, keys, spellings, strict=True):
        _promote_spellings(scores, irregular_words.get(key, []))
        if _POSSIBLE_INITIALISM.fullmatch(word):
            is_certain = _INITIALISM.fullmatch(word) or (is_english and not re.search("[aeiouy]", key))
            text = _spell_letter_names(word, target)
            score = max(scores.values(), default=0) + (_INITIALISM_MARGIN if is_certain else -_INITIALISM_MARGIN)
            scores[text] = max(scores.get(text, score), score)
    return spellings


def _decode(keys: list[str], style: SpellingStyle, target: WritingSystem) -> list[SpellingScores]:
    spellings = load_pair_model(find_model_language(*target), FROM_LATIN).decode(keys, style)
    texts = iter(convert_from_model_alphabet([text for scores in spellings for text in scores], target))
    # In ascending order, so that the best score remains if two spellings have become equal.
    return [
        {text: score for score, text in sorted(zip(scores.values(), texts, strict=False)) if text}
        for scores in spellings
    ]


def _mix_scores(scores: SpellingScores, other_scores: SpellingScores, other_weight: float) -> None:
    """Replace `scores` by the mixture of the two distributions."""
    probabilities: defaultdict[str, float] = defaultdict(float)
    for component, weight in ((scores, 1 - other_weight), (other_scores, other_weight)):
        for text, score in rank_candidates(component) if component else ():
            probabilities[text] += weight * math.exp(score)
    scores.clear()
    scores.update({text: math.log(probability) for text, probability in probabilities.items()})


def _convert_hindi_spellings(scores: SpellingScores, target: WritingSystem) -> SpellingScores:
    """Convert Hindi spellings by their pronunciation, in which a final inherent vowel is silent."""
    converted: SpellingScores = {}
    for text in sorted(scores, key=scores.__getitem__)[-MAX_CANDIDATES:]:
        if target.script == "Arab":
            converted |= {urdu: scores[text] + score for urdu, score in _score_urdu_spellings(text, target).items()}
        else:
            virama = "्" if target.script in _FINAL_VIRAMA_SCRIPTS and "क" <= text.rstrip("़")[-1] <= "ह" else ""
            converted[convert_script(text + virama, _HINDI, target)] = scores[text]
    return converted


def _score_urdu_spellings(hindi_word: str, target: WritingSystem) -> SpellingScores:
    """Return the regular spelling of `hindi_word` in the Arabic script, and the others that are frequent words."""
    regular, *others = generate_urdu_spellings(hindi_word)
    texts = [*compress(others, load_frequencies("ur").get_scores(others)), regular]
    scores = [-_IRREGULAR_URDU_COST] * (len(texts) - 1) + [0.0]
    return dict(zip(convert_from_model_alphabet(texts, target), scores, strict=True))


def _spell_in_arabic_script(source: WritingSystem, target: WritingSystem, words: Sequence[str]) -> list[SpellingScores]:
    spellings = [_score_urdu_spellings(convert_script(normalize(word), source, _HINDI), target) for word in words]
    _add_frequencies(spellings, target, 1)
    return spellings


def _spell_in_latin(source: WritingSystem, target: WritingSystem, words: Sequence[str]) -> list[SpellingScores]:
    system = source
    if substitute := SUBSTITUTE_LANGUAGES.get(find_model_language(*source) or ""):
        system = WritingSystem.parse(substitute)
        words = [convert_script(normalize(word), source, system) for word in words]
    model = load_pair_model(find_model_language(*system), TO_LATIN)
    keys = [convert_to_model_alphabet(word, system, model.letters) for word in words]
    spellings = model.decode(keys)
    for scores in spellings:
        scores.pop("", None)
    if target.language == "en":
        _add_frequencies(spellings, target, 1)
        for key, scores in zip(keys, spellings, strict=True):
            if name := get_english_spellings(system.language).get(key):
                _promote_spellings(scores, [name])
    return spellings


def _spell_via_latin(source: WritingSystem, target: WritingSystem, words: Sequence[str]) -> list[SpellingScores]:
    """Spell the best romanizations of each word in `target`."""
    pivot = WritingSystem(target.language, LATIN)
    romanizations = [
        rank_candidates(scores or {"": 0})[:_PIVOT_CANDIDATES] for scores in _spell_in_latin(source, pivot, words)
    ]
    texts = [text for candidates in romanizations for text, _ in candidates]
    target_spellings = iter(_spell_from_latin(pivot, target, texts))
    spellings: list[SpellingScores] = [{} for _ in words]
    for scores, candidates in zip(spellings, romanizations, strict=True):
        for _, pivot_score in candidates:
            for text, score in rank_candidates(next(target_spellings) or {"": 0}):
                scores[text] = max(scores.get(text, -math.inf), pivot_score + score)
    _add_frequencies(spellings, target, 1)
    return spellings


def _promote_spellings(scores: SpellingScores, texts: list[str]) -> None:
    """Score `texts`, in their order, above all other spellings."""
    best_score = max(scores.values(), default=0) if texts else 0
    scores.update({text: best_score + _IRREGULAR_WORD_BONUS / rank for rank, text in enumerate(texts, 1)})


def _add_frequencies(spellings: list[SpellingScores], system: WritingSystem, weight: float) -> None:
    frequencies = load_frequencies(find_model_language(*system) or "en")
    bonuses = iter(frequencies.get_scores([text for scores in spellings for text in scores]))
    for scores in spellings:
        for text in scores:
            scores[text] += weight * next(bonuses)


def _spell_letter_names(word: str, target: WritingSystem) -> str:
    """Spell the ASCII `word` letter by letter, as Hindi writes BBC: बीबीसी."""
    names = _get_letter_names(target)
    return normalize("".join(names[ord(letter) - ord("a")] for letter in word.lower()))


@cache
def _get_letter_names(target: WritingSystem) -> list[str]:
    names = [name if target.script in _FINAL_VIRAMA_SCRIPTS else name.removesuffix("्") for name in _LETTER_NAMES]
    if target.script in BRAHMIC_BLOCK_STARTS:
        return [convert_script(name, _HINDI, target) for name in names]
    # Urdu's letters change shape when joined, so it separates the names.
    names = _OTHER_LETTER_NAMES[target.script].split()
    return [name + " " * (target.script == "Arab") for name in convert_from_model_alphabet(names, target)]
