"""Sentence segmentation in every script, clause splitting, and the key that identifies duplicate sentences."""

import re
from collections.abc import Sequence

import regex

from fairseq_indic.text.normalization import normalize

TERMINATORS = ".!?…।॥۔؟᱾᱿꯫"
CLOSING_PUNCTUATION = "\"'”’»)]"


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Abbreviations that never end a sentence, such as titles. One set serves all languages, because their scripts differ.
_NONBREAKING_PREFIXES = _parse_word_set("""
    mr mrs ms messrs dr prof sri shri smt kum sh st rev fr hon adv er gen col lt capt maj brig sgt insp supt
    govt dept univ pvt opp mt rs rp vs viz cf e.g i.e approx dist distt tel mob bpk jl drs ir
    डॉ डा प्रो प्रा श्री श्रीमती सौ कु पं स्व मो रु रू सं क्र पृ उदा कि.मी जि ता
    ডঃ ড ডা মো মোঃ মি শ্রী ਡਾ ਪ੍ਰੋ ਸ੍ਰੀ ਰੁ ડૉ ડો પ્રો શ્રી રૂ ଡ ଡା ଶ୍ରୀ
    திரு திருமதி செல்வி ரூ டாக் டா டி డా ప్రొ శ్రీ శ్రీమతి రూ ಡಾ ಪ್ರೊ ಶ್ರೀ ಶ್ರೀಮತಿ ರೂ ഡോ പ്രൊഫ ശ്രീ ശ്രീമതി അഡ്വ ഫാ
""")
# Abbreviations that don't end a sentence before a number. Elsewhere they are ordinary words, or can end one.
_NUMERIC_PREFIXES = _parse_word_set("""
    no nos art sec ch vol fig pp para ph ext re est ca jan feb mar apr jun jul aug sep sept oct nov dec नं
""")
# Abbreviations that end a sentence only before a capital letter.
_AMBIGUOUS_PREFIXES = _parse_word_set(
    "etc inc ltd co corp bros jr sr ave rd apt min hr hrs km kg sq ft al dll dsb jsb लि"
)
# The names of Latin letters, which are used as initials. Monosyllabic ones are matched by _SYLLABLE instead.
_LETTER_NAMES = _parse_word_set("""
    एफ एच आई एल एम एन आर एस एक्स वाई जेड ज़ेड डब्ल्यू व्ही एच् এফ এইচ আই এল এম এন আর এস
    ਐਫ ਐਚ ਆਈ ਐਲ ਐਮ ਐਨ ਆਰ ਐਸ ਐੱਮ ਐੱਸ એફ એચ આઈ એલ એમ એન આર એસ ଏଲ ଏମ ଏନ ଆର ଏସ
    எஃப் எச் எல் எம் என் ஆர் எஸ் ఎఫ్ హెచ్ ఎల్ ఎం ఎమ్ ఎన్ ఆర్ ఎస్ ಎಫ್ ಎಚ್ ಎಲ್ ಎಂ ಎನ್ ಆರ್ ಎಸ್ എഫ് എച്ച് എൽ എം എൻ ആർ എസ്
    ایم این ایس ایل ایچ آر اے بی سی ڈی جے پی
""")
# Monosyllabic verbs and pronouns, which end sentences and so are not initials.
_MONOSYLLABIC_WORDS = _parse_word_set("""
    है हैं हूँ हूं हो हों था थे थी थीं दो दे दें दी दीं लो ले लें ली लीं की कीं मैं न ना छ छु छौ छौं छे का या द्या घ्या
    हाँ हां क्या क्यों હા
    না হ্যাঁ ਹੈ ਹਾਂ ਹੋ ਸੀ છે છું છો ના வா போ தா రా పో ಬಾ വാ
""")

# A single letter is not an initial after a noun that it labels, or before a common sentence starter.
_LETTER_AS_LABEL = regex.compile(
    r"(?i)(?<=\b(?:vitamin|hepatitis|plan|option|grade|class|type|group|section|part|block|wing|gate|row|size|letter"
    r"|appendix|annexure|schedule|form|drive|विटामिन) \w{1,3}"
    r"|\b(?:am|was|do|did|have|had|can|could|will|would|shall|should|may|must|nor|than) i)"
)
_SENTENCE_STARTER = regex.compile(
    r"(?i)(?:the|this|that|these|those|there|then|it|i|we|you|he|she|they|my|our|your|his|her|their|but|please"
    r"|what|when|where|which|who|why|how)\b"
)
_ONE_LETTER_AFTER_WORD = regex.compile(r"(?i)(?<=\w [a-uw-z])")  # v. is versus
_NEXT_INITIAL = regex.compile(r"(\w{1,8})\.")

# A danda is often typed as a bar, or as the Bengali currency sign that looks like one.
DANDA_LOOKALIKES = "|\u09f7"
_AFTER_DANDA_SCRIPT = r"(?<=[\p{Deva}\p{Beng}\p{Guru}\p{Orya}] ?)"
_ENDS_WORD = rf"(?![^\s{regex.escape(CLOSING_PUNCTUATION)}])"
# Before a letter, a bar must follow two words and be outside braces, unlike a delimiter and a choice such as {एक|दो}.
_BAR_AS_DANDA = regex.compile(
    rf"{_AFTER_DANDA_SCRIPT}\|\|?+(?:{_ENDS_WORD}|(?<=\w \w{{1,30}} ?\|)(?=\p{{L}})(?![^{{}}\[\]]{{0,200}}+[}}\]]))"
)
_ATTACHED_BAR = regex.compile(rf"(?<=\w \w{{1,30}}){_AFTER_DANDA_SCRIPT}\|(?= \p{{L}})")
_LIST_NUMBER_DANDA = re.compile(r"^(\s*+\d{1,3})[।۔](?= +\w)")
FOOTNOTE_PATTERN = r"(?:\[[^\[\]\n]{1,20}\])"  # after a full stop, as on Wikipedia: [12], [citation needed]
_BOUNDARY_CANDIDATE = regex.compile(
    rf"\n|(?P<marks>(?:[{TERMINATORS}]|{_AFTER_DANDA_SCRIPT}[{DANDA_LOOKALIKES}])++)"
    rf"(?P<closers>[{regex.escape(CLOSING_PUNCTUATION)}]*+){FOOTNOTE_PATTERN}*+(?P<space>[^\S\n]*+)"
)
# A missing space: both sides have two words, and the second side does not start in lower case, as a member name does.
_UNSPACED_BOUNDARY = regex.compile(r"(?<=\w [\p{Ll}\p{Lo}\p{M}]{2,30}.)(?:\p{Lu}\p{Ll}*+|[\p{Lo}\p{M}]++),? \w")
_LAST_WORD = regex.compile(r"(?r)[\w.]{0,30}")
_SYLLABLE = regex.compile(r"(?:\p{L}\p{M}?(?<=\p{ccc=Virama}))*\p{L}\p{M}*")
_LETTER = regex.compile(r"\p{L}")
_NEXT_CHARACTER = regex.compile(r"[\"'“‘«(\[]{0,3}(.?)")


def normalize_dandas(line: str) -> str:
    """Replace danda lookalikes in `line`. A bar counts if it is spaced like one or the line ends with one.

    The danda of a list number becomes a period, which is valid in every script.
    """
    if "|" in line and not line.lstrip().startswith("|"):  # which is a table row
        pattern = _BAR_AS_DANDA if line.rstrip(CLOSING_PUNCTUATION + " \r").endswith("|") else _ATTACHED_BAR
        line = pattern.sub(lambda match: "।" * len(match[0]), line)
    return _LIST_NUMBER_DANDA.sub(r"\1.", line.replace("\u09f7", "।"))


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, without surrounding white space. A line break always ends a sentence."""
    return [text[start:end] for start, end in find_sentence_ranges(text)]


def find_sentence_ranges(text: str, ignore_case: bool = False) -> list[tuple[int, int]]:
    """Return the start and end of every sentence in `text`. With `ignore_case`, capitalization is not evidence."""
    boundaries = [0]
    letter = _LETTER.search(text)  # the current sentence's first letter: a list's "1." alone is not a sentence
    for match in _BOUNDARY_CANDIDATE.finditer(text):
        is_newline = match[0] == "\n"
        if letter is None:
            if is_newline:
                boundaries.append(match.end())
        elif is_newline or (letter.start() < match.start() and _ends_sentence(text, match, letter[0], ignore_case)):
            boundaries.append(match.end())
            if letter.start() < match.end():
                letter = _LETTER.search(text, match.end())
    ranges = []
    for start, stop in zip(boundaries, [*boundaries[1:], len(text)], strict=True):
        if sentence := text[start:stop].lstrip():
            ranges.append((stop - len(sentence), stop - len(sentence) + len(sentence.rstrip())))
    return ranges


def _ends_sentence(text: str, match: regex.Match[str], first_letter: str, ignore_case: bool) -> bool:
    marks = match["marks"]
    next_character = _NEXT_CHARACTER.match(text, match.end())[1]
    if not next_character or next_character in ",;:" + TERMINATORS:
        return False
    word = _LAST_WORD.match(text, 0, match.start())[0].lstrip(".").lower()
    if marks[-1] not in ".!?…":
        if marks == "۔" and word in _LETTER_NAMES:
            return False
        return next_character.isalpha() or bool(match["space"])  # rarely ambiguous, except in verse numbers: "॥१॥"
    if not match["space"] and not (len(marks) == 1 and _UNSPACED_BOUNDARY.match(text, match.end())):
        return False
    is_capitalized = next_character.isupper() and not ignore_case
    if next_character.islower() and first_letter.isupper() and not ignore_case:
        return False  # this text capitalizes its sentences
    if marks.endswith(("..", "…")) or (match["closers"] and marks != "."):
        return is_capitalized or ignore_case
    if marks != "." or match["closers"]:
        return True
    if word in _NONBREAKING_PREFIXES or (word in _NUMERIC_PREFIXES and next_character.isdigit()):
        return False
    if _is_initial(word):
        return _is_sentence_final_letter(text, match.start(), match.end())
    if word in _AMBIGUOUS_PREFIXES or ("." in word and _is_initial(word.rpartition(".")[2])):
        return is_capitalized and not text[match.start() - 1].isupper()  # "5 p.m. Then", but "U.S. Army"
    return True


def _is_sentence_final_letter(text: str, period_index: int, next_word_index: int) -> bool:
    """Distinguish "vitamin C. Take" from "John F. Kennedy" by the adjacent words, since capitalization cannot."""
    if (word := _NEXT_INITIAL.match(text, next_word_index)) and _is_initial(word[1].lower()):
        return False
    if _LETTER_AS_LABEL.match(text, period_index):
        return True
    return bool(_ONE_LETTER_AFTER_WORD.match(text, period_index) and _SENTENCE_STARTER.match(text, next_word_index))


def _is_initial(word: str) -> bool:
    return word in _LETTER_NAMES or (word not in _MONOSYLLABIC_WORDS and bool(_SYLLABLE.fullmatch(word)))


def ends_in_abbreviation(sentence: str) -> bool:
    """Return whether `sentence` ends in a sequence of initials, as in "five p. m." but not "vitamin C."."""
    if not sentence.endswith("."):
        return False
    _, period, last_word = sentence[:-1].rpartition(".")
    return bool(period) and _is_initial(last_word.removeprefix(" ").lower())


_CLAUSE_ENDS = tuple(TERMINATORS + ",;:—–،؛")
_CONJUNCTION = re.compile("(?i)and|but|then|because|so|which|while|और|लेकिन|क्योंकि|फिर|तो|कि|आणि|पण|এবং|কিন্তু|اور|لیکن")


def find_split_index(words: Sequence[str]) -> int:
    """Return the index at which to split two or more `words`: near the middle, preferably at a clause boundary."""

    def compute_cost(index: int) -> float:
        bonus = 0.3 if words[index - 1].endswith(_CLAUSE_ENDS) else 0.2 * bool(_CONJUNCTION.fullmatch(words[index]))
        return abs(index / len(words) - 0.5) - bonus

    return min(range(1, len(words)), key=compute_cost)


_DASHES = "-\u2010\u2011\u2012\u2013"
NUMBER_PREFIX_CHARACTERS = _DASHES + "."
# As in -5, -₹5 and .5, but not COVID-19 or Rs.5. It looks one character back and two ahead.
NUMBER_PREFIX_PATTERN = regex.compile(rf"(?<!\w)[{_DASHES}](?=[.\p{{Sc}}]?\d)|(?<![\w.])\.(?=\d)")
# Signs such as % and # are Unicode punctuation but carry meaning, as does the point in 3.5.
_IGNORED_IN_KEY = regex.compile(
    rf"[ \u200c\u200d\u0640{DANDA_LOOKALIKES}]"
    rf"|(?![%‰#&@]|{NUMBER_PREFIX_PATTERN.pattern})(?:(?<!\d)\p{{P}}|\p{{P}}(?!\d))"
)
# Arabic keyboards produce these for Urdu's kaf and yeh, and inside a word they render identically.
_ARABIC_TO_URDU = str.maketrans("كيى", "کیی")


def compute_duplicate_key(text: str) -> str:
    """Return a deduplication key for `text` that ignores case, spacing, punctuation, joiners and letter encoding."""
    return _IGNORED_IN_KEY.sub("", normalize(text).casefold()).translate(_ARABIC_TO_URDU)
