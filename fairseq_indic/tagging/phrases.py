"""Phrase chunking for word-order augmentation, in languages that mark grammatical roles by case, not by position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fairseq_indic.ragged import expand_ranges, index_words
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize

MAX_SWAP_DISTANCE = 3  # the number of phrases that one phrase may cross
MAX_PHRASE_LENGTH = 4  # in words, for CaseChunker: a longer span may contain a verb, which it cannot detect
MAX_LOG_PROBABILITY_DROP = 3.0  # for HindiChunker: from the original order to a variant, in natural logarithms


class PhraseSwap(NamedTuple):
    """The exchange of the adjacent spans `words[start:middle]` and `words[middle:end]`."""

    start: int
    middle: int
    end: int

    def apply(self, words: Sequence[str]) -> list[str]:
        start, middle, end = self
        return [*words[:start], *words[middle:end], *words[start:middle], *words[end:]]


def enumerate_swaps(boundaries: Sequence[int]) -> Iterator[PhraseSwap]:
    """Yield every swap that moves one phrase. `boundaries` has the starts of adjacent phrases, then the last's end."""
    for first in range(len(boundaries) - 2):
        for last in range(first + 2, min(len(boundaries), first + MAX_SWAP_DISTANCE + 2)):
            for middle in sorted({first + 1, last - 1}):
                yield PhraseSwap(boundaries[first], boundaries[middle], boundaries[last])


def _parse_words(words: str) -> frozenset[str]:
    return frozenset(normalize(words).split())


@dataclass(frozen=True)
class CaseMarking:
    """The space-separated suffixes and words that delimit phrases in one language.

    Genitives are excluded, because they attach a word to the next one. So are suffixes of many bare nouns or verbs.
    """

    suffixes: str
    postpositions: str
    one_word_phrases: str  # pronouns and temporal adverbs
    conjunctions: str  # and frequent participles, which embed the preceding phrase in a noun phrase


CASE_MARKING = {
    "as": CaseMarking("লৈ", "পৰা বাবে কাৰণে সৈতে লগত", "মই মোক আমি আমাক তুমি তোমাক তেওঁ তেওঁক আজি কালি", "আৰু বা কিন্তু যে যদি"),
    "bn": CaseMarking(
        "কে টিতে টাতে গুলিতে টায়",
        "থেকে জন্য সাথে সঙ্গে মধ্যে কাছে সম্পর্কে দ্বারা পর্যন্ত",
        "আমি আমরা আমায় তুমি তোমরা আপনি সে তিনি তারা আজ আগামীকাল গতকাল এখন",
        "এবং ও আর বা কিন্তু যে যদি তবে যখন",
    ),
    "gu": CaseMarking("ને માં થી", "પર માટે સાથે સુધી વિશે પાસે દ્વારા", "હું મેં મને અમે તમે તેણે આજે કાલે", "અને અથવા પણ કે જો તો"),
    "kn": CaseMarking(
        "ನ್ನು ಿಗೆ ಕ್ಕೆ ಲ್ಲಿ ಿಂದ ಗಾಗಿ ೊಂದಿಗೆ", "ಬಗ್ಗೆ ಮೇಲೆ ಜೊತೆ ನಂತರ ಮೂಲಕ", "ನಾನು ನನಗೆ ನಾವು ನೀನು ನೀವು ಅವನು ಅವಳು ಇಂದು ನಾಳೆ", "ಮತ್ತು ಅಥವಾ ಆದರೆ ಎಂದು"
    ),
    "mai": CaseMarking("", "केँ सँ मे पर लेल संग धरि", "हम हमरा अहाँ आइ काल्हि", "आ वा मुदा जे"),
    "ml": CaseMarking(
        "ിൽ യ്ക്ക് ിക്ക് ൾക്ക് ർക്ക് ിന് ോട് േക്ക് ിനെ യെ ളെ",
        "നിന്ന് കുറിച്ച് വേണ്ടി ശേഷം മുമ്പ് വരെ കൊണ്ട്",
        "ഞാൻ എന്നെ ഞങ്ങൾ നീ നിങ്ങൾ അവൻ അവൾ അവർ ഇന്ന് നാളെ ഇന്നലെ ഇപ്പോൾ",
        "എന്ന് പക്ഷേ അല്ലെങ്കിൽ എങ്കിൽ എന്നാൽ ഉള്ള നിന്നുള്ള",
    ),
    "mr": CaseMarking(
        "ाला ांना ाने ांनी मध्ये साठी ावर कडे पासून पर्यंत बद्दल सोबत",
        "",
        "मी मला आम्ही तू तुला तुम्ही आज उद्या काल",
        "आणि किंवा पण की जर तर",
    ),
    "ne": CaseMarking("लाई ले मा बाट सँग देखि सम्म", "लागि", "म हामी तिमी तपाईं ऊ आज भोलि हिजो", "र वा तर कि भने"),
    "or": CaseMarking("କୁ ରେ ରୁ", "ପାଇଁ ସହିତ ଦ୍ୱାରା ପର୍ଯ୍ୟନ୍ତ", "ମୁଁ ମୋତେ ଆମେ ତୁମେ ଆପଣ ଆଜି କାଲି", "ଏବଂ ଓ କିମ୍ବା କିନ୍ତୁ ଯେ ଯଦି"),
    "pa": CaseMarking("", "ਨੇ ਨੂੰ ਤੋਂ ਵਿੱਚ ਵਿਚ ਨਾਲ ਲਈ ਤੱਕ ਬਾਰੇ", "ਮੈਂ ਮੈਨੂੰ ਅਸੀਂ ਸਾਨੂੰ ਤੁਸੀਂ ਤੁਹਾਨੂੰ ਅੱਜ", "ਅਤੇ ਜਾਂ ਪਰ ਕਿ ਜੇ ਤਾਂ"),
    "ta": CaseMarking(
        "க்கு க்குச் க்குத் க்குப் க்குக் ற்கு ில் ிடம் ுடன் ோடு ிருந்து க்காக ற்காக களை த்தை யை லை வை ைச் ைத் ைப் ைக்",
        "பற்றி மூலம் பிறகு முன் முன்பு பின் வரை இருந்து மீது மேல் உடன் விட போல",
        "நான் நாங்கள் நாம் நீ நீங்கள் அவன் அவள் அவர் அவர்கள் என்னை அதை இதை இன்று நாளை நேற்று இப்போது",
        "மற்றும் அல்லது ஆனால் என்று என என்பதை தயவுசெய்து உள்ள இருக்கும் வந்த என்ற",
    ),
    "te": CaseMarking(
        "కి కు లో తో పై ాన్ని లను",
        "నుండి నుంచి కోసం గురించి మీద వరకు ద్వారా తర్వాత లో కి కు తో ని ను పై",
        "నేను నన్ను మేము మనం నువ్వు మీరు అతను ఆమె వారు ఈరోజు రేపు నిన్న ఇప్పుడు",
        "మరియు లేదా కానీ అని ఉన్న అనే",
    ),
    "ur": CaseMarking(
        "",
        "نے کو سے میں پر تک لیے لئے ساتھ بعد",
        "مجھے ہم ہمیں تم آپ اسے انہیں آج کل",
        "اور یا لیکن کہ اگر تو جو جب ہے ہیں",
    ),
}


class CaseChunker:
    """Chunks without a tagger: a phrase ends at a case suffix, a postposition or a pronoun, and the verb stays last."""

    def __init__(self, marking: CaseMarking) -> None:
        self._suffixes = tuple(marking.suffixes.split())
        self._postpositions = _parse_words(marking.postpositions)
        self._conjunctions = _parse_words(marking.conjunctions)
        self._phrase_final_words = self._postpositions | _parse_words(marking.one_word_phrases)

    def find_swaps(self, sentences: Sequence[Sequence[str]]) -> list[list[PhraseSwap]]:
        """Return the allowed swaps of each of the tokenized `sentences`."""
        return [[swap for run in self._chunk(words) for swap in enumerate_swaps(run)] for words in sentences]

    def _chunk(self, words: Sequence[str]) -> Iterator[list[int]]:
        """Yield the boundaries of each run of adjacent phrases."""
        boundaries = [0]
        for index, (word, next_word) in enumerate(pairwise(words)):
            if word in self._conjunctions or not word[0].isalnum():
                yield boundaries
                boundaries = [index + 1] if not word[0].isalnum() else []  # "and" may be inside a phrase
            elif word in self._postpositions and boundaries == [index]:  # its noun is outside this run
                boundaries = [index + 1]
            elif self._is_phrase_end(word, next_word):
                if boundaries and index + 1 - boundaries[-1] > MAX_PHRASE_LENGTH:
                    yield boundaries
                    boundaries = []
                boundaries.append(index + 1)
        yield boundaries

    def _is_phrase_end(self, word: str, next_word: str) -> bool:
        """The last word before punctuation is assumed to be the verb, whatever its suffix."""
        if next_word in self._postpositions or next_word in self._conjunctions or not next_word[0].isalnum():
            return False
        return word in self._phrase_final_words or word.endswith(self._suffixes)


# Hindi. A phrase never crosses these tags and words, so it stays in its clause and before its verb.
_BARRIER_TAGS = frozenset(("VERB", "AUX", "SCONJ", "PUNCT", "SYM", "INTJ", "X"))
_CLAUSE_WORDS = _parse_words(
    "कि ताकि क्योंकि लेकिन परन्तु तो तब फिर अगर यदि क्या कृपया न नहीं मत "
    "जो जिस जिसे जिन जिन्हें जिसने जिसका जिसकी जिसके जिसमें जब जहाँ जहां"
)
# These connect the preceding words to the following words.
_CONNECTIVES = _parse_words("का के की वाला वाले वाली और या तथा एवं व जैसा जैसे जैसी सा सी")
# These attach to the preceding word, whatever their predicted tag.
_POSTPOSITIONS = _parse_words("ने को से में पर तक लिए लिये द्वारा बजे")
_CLITICS = _parse_words("ही भी")
_AFTER_GENITIVE = _parse_words("पास साथ बाद पहले बिना ऊपर नीचे अंदर बाहर सामने पीछे बीच दौरान कारण अनुसार ओर तरफ तरह")
_AFTER_SE = _parse_words("पहले ज्यादा ज़्यादा अधिक कम दूर बाहर ऊपर नीचे लेकर संबंधित बेहतर")  # "before X", "more than X"
_PRONOUNS = _parse_words(
    "मैं मैंने मुझे मुझको मुझसे हम हमने हमें तुम तुमने तुम्हें तू तूने तुझे आप आपने आपको आपसे उसने उसे उससे उसको उन्होंने उन्हें उनसे उनको इसने इसे इसको इन्हें"
)
_DEICTIC_ADVERBS = _parse_words("आज कल परसों अभी अब यहाँ यहां वहाँ वहां हमेशा")
_CONTINUATIONS = _parse_words("सुबह दोपहर शाम रात कल सब सभी लोग लोगों दोनों")
# Light verbs form a complex predicate with the preceding noun, as in "काम करना" and "याद दिलाना".
_LIGHT_VERB_STEMS = tuple(_parse_words("कर कि की हो हु है था थी थे दे दो दि दी दू ले लो लि ली लग आ रख पड़"))
_NOMINAL_TAGS = frozenset(("NOUN", "PROPN", "NUM"))
_MODIFIER_TAGS = frozenset(("DET", "ADJ", "NUM", "PRON"))


class HindiChunker:
    """Chunks by the parts of speech from `tagger`, and allows the swaps that its transition model finds probable."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self._tags = np.array([state.upos for state in tagger.states], object)

    def find_swaps(self, sentences: Sequence[Sequence[str]]) -> list[list[PhraseSwap]]:
        """Return the allowed swaps of each of the tokenized `sentences`."""
        words, tokens, offsets = index_words(sentences)
        states = self._tagger.tag_ids(words, tokens, offsets)
        tags = self._tags[states].tolist()
        candidates = [
            (row, swap)
            for row, (start, end) in enumerate(pairwise(offsets.tolist()))
            for boundaries in chunk_hindi(sentences[row], tags[start:end])
            for swap in enumerate_swaps(boundaries)
        ]
        allowed: list[list[PhraseSwap]] = [[] for _ in sentences]
        if candidates:
            rows, swaps = map(np.array, zip(*candidates, strict=True))
            for (row, swap), score in zip(candidates, self._score_swaps(states, offsets, rows, swaps), strict=True):
                if score >= -MAX_LOG_PROBABILITY_DROP:
                    allowed[row].append(swap)
        return allowed

    def _score_swaps(self, states: np.ndarray, offsets: np.ndarray, rows: np.ndarray, swaps: np.ndarray) -> np.ndarray:
        """Return log P(variant) - log P(original). Words keep their states, so only nearby transitions differ."""
        transitions = self._tagger.transitions
        # Two boundary states on either side of each sentence.
        padded = np.insert(states, offsets.repeat(2), transitions.boundary).astype(np.int64)
        start, middle, end = (swaps + (offsets[rows] + 2 * rows + 2)[:, None]).T
        stop = np.minimum(end + 2, offsets[rows + 1] + 2 * rows + 3)
        swap_indices, positions = expand_ranges(start, stop - start)
        start, middle, end = start[swap_indices], middle[swap_indices], end[swap_indices]

        original = positions - np.array([[2], [1], [0]])  # [3, trigram]
        is_swapped = (start <= original) & (original < end)
        swapped = np.where(is_swapped, start + (original - 2 * start + middle) % (end - start), original)
        contexts = np.arange(len(positions))
        old, new = (transitions.score(a, b, contexts, c) for a, b, c in (padded[original], padded[swapped]))
        return np.bincount(swap_indices, new - old)


def chunk_hindi(words: Sequence[str], tags: Sequence[str]) -> Iterator[list[int]]:
    """Yield the phrase boundaries of each span between verbs. Words that may belong to the verb are in no phrase.

    Args:
        words: The tokens of a sentence.
        tags: Their UPOS tags.
    """
    boundaries = [0]
    for index, (word, tag) in enumerate(zip(words, tags, strict=True)):
        is_function_word = word in _POSTPOSITIONS or word in _PRONOUNS or word in _DEICTIC_ADVERBS
        is_barrier = word in _CLAUSE_WORDS or (tag in _BARRIER_TAGS and not is_function_word)
        is_initial = boundaries == [index]
        if is_barrier or (is_initial and (_is_postposed(word, tag) or word in _CONNECTIVES or tag == "CCONJ")):
            yield boundaries
            # After "पढ़ने के" the verb's phrase continues, and must not move without the verb.
            boundaries = [] if word in _CONNECTIVES and tag != "CCONJ" else [index + 1]
        elif _is_hindi_phrase_end(words, tags, index):
            boundaries.append(index + 1)
    yield boundaries


def _is_postposed(word: str, tag: str) -> bool:
    return tag == "ADP" or word in _POSTPOSITIONS or word in _CLITICS


def _is_hindi_phrase_end(words: Sequence[str], tags: Sequence[str], index: int) -> bool:
    word, tag = words[index], tags[index]
    if word in _CONNECTIVES:
        return False
    if index + 1 < len(words):
        next_word, next_tag = words[index + 1], tags[index + 1]
        if _is_postposed(next_word, next_tag) or next_word in _CONNECTIVES or next_word in _AFTER_GENITIVE:
            return False
        if word == "से" and (next_word in _AFTER_SE or "तक" in words[index + 2 : index + 5]):
            return False
        if word in _DEICTIC_ADVERBS or word in _PRONOUNS:  # but "आज रात", "हम सब" and "आप लोग" are one phrase
            return next_word not in _CONTINUATIONS
        if tag in _NOMINAL_TAGS and next_word in _PRONOUNS:
            return True
        if tag in _NOMINAL_TAGS and next_tag == "VERB" and not next_word.startswith(_LIGHT_VERB_STEMS):
            return index > 0 and (tags[index - 1] in _MODIFIER_TAGS or words[index - 1] in _CONNECTIVES)  # an object
    return _is_postposed(word, tag) or (word in _AFTER_GENITIVE and index > 0 and words[index - 1][-1] in "ेी")
