"""Protected spans, which translation must copy unchanged, and the placeholders that replace them in model input."""

from functools import cache
from typing import NamedTuple

import regex

from fairseq_indic.text.word_cache import MAX_WORD_LENGTH

# Unicode noncharacters, reserved in every vocabulary.
PLACEHOLDERS = "".join(chr(0xFDD0 + index) for index in range(16))


class Span(NamedTuple):
    """A protected range of a text."""

    start: int
    end: int
    kind: str  # "tag", "address", "variable", "code", "number" or "symbol"; in translation, also "term" or "quantity"
    text: str


_DOMAIN_AND_FILE_SUFFIXES = (
    "com|org|net|edu|gov|mil|info|biz|io|ai|app|dev|co|in|uk|us|pk|bd|lk|np|id|ly|tv|me|"
    "pdf|docx?|xlsx?|pptx?|txt|csv|json|xml|html?|jpe?g|png|gif|svg|mp[34]|zip|exe|apk|py|js"
)
# Brackets belong to an address only in pairs. An escaped line break ends it, except in a Windows path.
_PATH_TEMPLATE = r"""(?:[^\s<>"“”‘’।॥۔()\[\]{0}]|\([^\s<>"()]*+\)|\[[^\s<>"\[\]]*+\])+(?<![.,;:!?'*|])"""
_PATH, _WINDOWS_PATH = _PATH_TEMPLATE.format(r"\\"), _PATH_TEMPLATE.format("")
_LINK_TARGET = r"""\((?:[^\s()]|\([^\s()]*+\))++(?: "[^"]{0,200}+")?\)"""  # in Markdown, with an optional title
_ALPHANUMERIC = r"[A-Za-z\p{N}]*+"
# A conjunction between comparisons, as in "a <b and c> d", is not an attribute name.
_ATTRIBUTE_NAME = r"(?!(?i:and|or|but|if|then|when|while|so)\s)[A-Za-z_:@][\w:@.-]*+"
# The LaTeX commands that start like an escaped line break or tab.
_LATEX_COMMANDS = "nabla|neq?|neg|nu|not(?:in)?|rho|right(?:arrow)?|ref|rangle|tanh?|tau|theta|times|text[a-z]{0,2}|to"

# A colon in a time is often typed as the visarga that looks like it.
VISARGAS = "ःঃਃઃଃஃఃಃഃ"
# Abbreviations of the rupee in Indian scripts.
NATIVE_RUPEE_PATTERN = "(?:रु|रू|রু|ਰੁ|રૂ|ரூ|రూ|ರೂ|രൂ)[.॰]? ?"
_CURRENCY_CODES = "INR|USD|EUR|GBP|AED|NPR|PKR|BDT|LKR"
_CURRENCY_PREFIX = rf"(?<!\w)(?:(?:(?i:rs|{_CURRENCY_CODES})|Re|Rp|Tk)\.? ?|{NATIVE_RUPEE_PATTERN})"
# Unit symbols are the same in every language. Those that are also words, such as "in" and "A", are omitted.
_UNIT_SYMBOL = (
    r"(?:[µμunmk]?g|mcg|K[Ggm]|KM|M[GL]|gms?|[µμmdck]?[lL]|ltrs?|[µμnmck]?m|ft|yd|lbs?|oz|tsp|tbsp|cc|mph|km?ph"
    r"|[µμnm]s|[kMGT]?Hz|[kKMGTP]i?B|[kmgt]b|[kKMG]bps|[mkMG]?Wh?|[mk]?V|k?VA|mAh?|k?J|k?cal|[hkM]?Pa|psi|mmHg|[rb]pm"
    rf"|fps|dpi|dB|px|ppm|IU|mEq|[µμm]?mol|[°º] ?[CFcf]|[℃℉Ω]|sq\.? ?(?:ft|km|m)|{_CURRENCY_CODES})[²³]?"
)
_UNIT = rf"[ \xa0\u202f]?{_UNIT_SYMBOL}(?:/(?:{_UNIT_SYMBOL}|s|sec|min|hr?|day)){{0,3}}(?![\w²³]|['’.&]\w)"
_NUMBER = (
    rf"\p{{N}}(?!\ufe0f|\u20e3){_ALPHANUMERIC}"
    rf"(?:(?:[.,:٫٬۔{VISARGAS}]|[-–/](?:[A-Za-z]{{1,4}}[-/]?)?)\p{{N}}{_ALPHANUMERIC})*+"
)
_ATOM = (
    r"(?:\d{1,20}+(?:\.\d{1,20}+)?[a-zπ]{0,2}+|[a-z]{2}(?=[²³^])|[A-Za-z\p{Greek}](?:\([\w,]{1,9}\))?)[²³ⁿ₀-₉]{0,3}+"
)
_OPERATOR = r"(?:[-−/+=*×÷^≤≥≠]| [-−/<>+=*×÷^≤≥≠] )"
_OPERAND = rf"(?:\({_ATOM}(?:{_OPERATOR}{_ATOM}){{1,8}}\)[²³]?|{_ATOM})"

# The first pattern to match at a position is used. Each is bounded or cannot start inside its own match, so time is
# linear.
_PATTERNS = {
    "tag": [
        rf"""</?[A-Za-z][\w:.-]*+(?:\s++{_ATTRIBUTE_NAME}(?:\s*=\s*(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?)*+\s*+/?>""",
        r"</?[0-9]++(?: ?/)?>",  # numbered, as in message catalogues
        r"<[!?][^<>]*+>",
        r"\[/?(?:[bius]|url|color|quote|code)(?:=[^\[\]]*+)?\]",  # BBCode
        rf"(?<!\*)\*\*(?!\*)|(?<!~)~~(?!~)|!?\[(?=[^\[\]]++\]{_LINK_TARGET})|\]{_LINK_TARGET}",  # Markdown
        r"(?<![^\s(])\*(?=\p{L}[^*]{0,200}+(?<=\S)\*(?![\w*]))|(?<=(?<![^\s(])\*\p{L}[^*]{0,200}(?<=\S))\*(?![\w*])",
        r"\{\\[^{}]*+\}|\{[yYcC]:[^{}]*+\}|<\d\d:[\d:.]++>",  # subtitles: ASS, MicroDVD and WebVTT
        rf"(?:\\(?!(?:{_LATEX_COMMANDS})(?![A-Za-z]))[nNrt])++",  # escaped line breaks and tabs
    ],
    "address": [
        rf"(?<![A-Za-z])(?i:[a-z]{{2,12}}://|www\.|mailto:){_PATH}",
        r"(?<!\w)\w[\w.%+'-]{0,63}+@[\w-]++(?:\.[\w-]++)*+",
        rf"(?<![\w-]\.?)(?:[A-Za-z0-9][\w-]*+\.)+(?i:{_DOMAIN_AND_FILE_SUFFIXES})"
        rf"(?![A-Za-z0-9])(?::\d++)?(?:[/?](?=\w){_PATH}|/)?",
        r"(?<![\w@#])(?:@[\w:]++/|[@#])\w++(?:[.-]\w++)*+(?![@#]{2})",
        rf"(?<![^\s(\"'“‘])(?:~?/(?=[\w.-]++/){_PATH}|(?:[A-Za-z]:|\\(?=\\\w++\\))\\{_WINDOWS_PATH})",
    ],
    "variable": [
        r"[$#%]?\{(?:[^{}]++|\{[^{}]*+\})*+\}",
        r"\\\(.{1,300}?\\\)|\\\[.{1,300}?\\\]|\$\$[^$]{1,300}+\$\$|\$(?![\s(]|\d++ \pL{2})[^$]{1,200}+(?<=\S)\$(?!\w)",
        r"\\\\|\\[A-Za-z]\w*+(?:\{(?:[^{}]++|\{[^{}]*+\})*+\})*+",  # other escapes, and LaTeX commands
        r"\[\[[^\[\]]{1,100}+\]\]|<%[^<>]{1,200}+>|\[%[^\[\]]{1,100}+\]|<<[\w .-]{1,60}+>>|\[[A-Z][A-Z_0-9]++\]",
        rf"!?\[\]{_LINK_TARGET}|(?P<fence>##{{1,2}}+|@@@?+|%%)\w[\w.:-]{{0,60}}+(?P=fence)|(?<![^\s(]):[a-z_]\w++:?",
        r"%[A-Z][A-Z_0-9]++%?|%[a-z_]{2,30}%|%#@\w++@|\$t?\([\w.:-]++\)|\$[A-Za-z_]\w*+\$?",
        r"%(?:\d++\$|\(\w++\)|<\w++>)?[-+#',]{0,2}(?:\d*+|\*)(?:\.(?:\d++|\*))?(?:ll?|hh?|[zjL])?[a-zA-Z@]|%\d++|%%",
        r"&(?:[A-Za-z][\w.-]{1,60}+|#\d{1,7}|#x\p{AHex}{1,6});|`[^`]++`",
        rf"(?<![A-Za-z\p{{N}}_]){_ALPHANUMERIC}(?:_++[A-Za-z\p{{N}}]++)++_*+",
    ],
    "number": [
        rf"(?<![\w.:,/-])(?=[^+=*×÷^≤≥≠]{{1,24}}+[+=*×÷^≤≥≠]){_OPERAND}(?:(?: ?[-−/] ?){_OPERAND}){{0,4}}"
        rf"(?:[+=*×÷^≤≥≠]| [+=*×÷^≤≥≠] )-?{_OPERAND}(?:{_OPERATOR}-?{_OPERAND}){{0,40}}(?![\w%]|[.,:]\d)",  # formulas
        r"""(?<![\w.])(?:\d{1,3}° ?)?\d{1,2}['’′] ?\d{1,2}(?:\.\d++)?(?:["”″]|'')[NSEW]?""",  # feet and inches; angles
        r"(?<![\w+])(?:\+\d{1,3}[ -])?(?:\(\d{2,5}\) ?|\d{3,5} (?=\d{3}))\d{3,8}(?:[ -]\d{3,5}){0,3}"
        r"(?![.,:/-]\d|\w)",  # telephone numbers
        r"(?:(?<![^\s(])(?:[~≈≤≥<] ?|>|(?<=\w )> ))?(?:(?<![\w\p{Pd}])[-+−±‐‑‒–])?"
        rf"(?:(?P<currency>{_CURRENCY_PREFIX})|(?:(?<!\w)[A-Z]{{1,3}})?\p{{Sc}} ?-?"
        r"|(?<![\w.])\.|(?<![A-Za-z])[A-Za-z]++-?)?"
        rf"{_NUMBER}(?:(?:(?:{_UNIT})?(?: [-–—x] | ?[–—]| ?- ?(?<=- ))[-−]?\p{{Sc}}?{_NUMBER})?(?P<unit>{_UNIT})"
        rf"|(?:%?(?: [-–—] |[-–—](?<=%.|—)|[-–] )[-−]?\p{{Sc}}?{_NUMBER})?"
        r"(?: ?[%‰٪](?![\w(%])|%|°[CFNSEW]?|[′″]|\+(?!\w)|\p{Sc}(?!\w)|/-|(?<=[a-z])/[a-z]{1,3}\b)?)",
    ],
    "symbol": [
        r"[#*0-9]\ufe0f?\u20e3|\x1b\[[\d;]*+m",  # keycap emoji; ANSI color codes
        # Unicode classifies the Sindhi words ۽ and ۾ as symbols.
        r"(?:(?![۽۾])[\p{So}\p{Extended_Pictographic}][\p{Emoji_Modifier}\ufe0e\ufe0f\u200d\U000e0020-\U000e007f]*+)++",
        r"(?![۽۾])[\p{S}\p{Co}\ufdd0-\ufdef]",
        r"(?P<mark>\p{P})(?P=mark){3,}+|(?<!\S)(?:[:;]-?[()DP]|[&@#%*/\\]++)(?!\S)",
    ],
}
# Ordinary prose does not match this fast pattern, and skips the patterns above.
_SPAN_PREFILTER = regex.compile(r"[^\p{L}\p{M}\s.,;:!?'\"“”‘’()।॥۔،؟—\u200c\u200d-]|[.:;]\S|\p{P}{4}|ℹ")
# No span starts in a word that another word follows, so the patterns are not tried at each of its characters.
_SKIP_PROSE = r"(?<!\S)(?:[^\W\d_ℹ]++[,.]? (?=\p{L}))++(*SKIP)(*FAIL)"
_OVERLONG_WORD = regex.compile(rf"\S{{{MAX_WORD_LENGTH + 1},}}")
_LATIN_LETTER = regex.compile("[A-Za-z]")


@cache
def _compile_span_pattern() -> "regex.Pattern[str]":
    """Compile on first use, because compiling is slow and many commands never search for spans."""
    groups = (f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in _PATTERNS.items())
    return regex.compile("|".join([_SKIP_PROSE, *groups]))


def find_spans(text: str) -> list[Span]:
    """Return the numbers, times, dates, addresses, handles, variables, tags and emoji of `text`, from left to right."""
    spans: list[Span] = []
    if _SPAN_PREFILTER.search(text):
        for match in _compile_span_pattern().finditer(text):
            kind = match.lastgroup or ""
            if kind == "number" and _has_identifier(match):
                kind = "code"
            spans.append(Span(match.start(), match.end(), kind, match[0]))
    if len(text) > MAX_WORD_LENGTH and max(map(len, text.split()), default=0) > MAX_WORD_LENGTH:
        spans = add_pattern_spans(spans, text, _OVERLONG_WORD)
    return spans


def _has_identifier(match: "regex.Match[str]") -> bool:
    """Return whether a number has Latin letters other than its currency and unit, as in "A4"."""
    return bool(_LATIN_LETTER.search(match[0].removeprefix(match["currency"] or "").removesuffix(match["unit"] or "")))


def add_pattern_spans(spans: list[Span], text: str, pattern: "regex.Pattern[str]") -> list[Span]:
    """Return `spans`, plus a span of kind "code" for every match of `pattern` in the gaps of `text` between them."""
    gaps = zip([0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)], strict=True)
    matches = [match for start, end in gaps for match in pattern.finditer(text, start, end)]
    return sorted([*spans, *(Span(match.start(), match.end(), "code", match[0]) for match in matches)])
