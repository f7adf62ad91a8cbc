"""The language table, lookup by code or name, and translation directions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fairseq_indic.errors import UserError

type Direction = tuple[str, str]  # source and target language codes
UNDETERMINED = "und"  # the ISO 639 code for an undetermined language
ROMANIZED_SUFFIX = "-Latn"


@dataclass(frozen=True)
class Language:
    code: str  # ISO 639-1 if defined, else 639-3
    name: str
    scripts: tuple[str, ...] = ()  # ISO 15924, primary script first; empty if there are no language-specific rules
    aliases: tuple[str, ...] = ()


LANGUAGES = {
    language.code: language
    for language in (
        Language("as", "Assamese", ("Beng",), ("asm",)),
        Language("bn", "Bengali", ("Beng",), ("ben", "bangla")),
        Language("brx", "Bodo", ("Deva",)),
        Language("doi", "Dogri", ("Deva",), ("dgo",)),
        Language("en", "English", ("Latn",), ("eng",)),
        Language("gu", "Gujarati", ("Gujr",), ("guj",)),
        Language("hi", "Hindi", ("Deva",), ("hin",)),
        Language("kn", "Kannada", ("Knda",), ("kan",)),
        Language("kok", "Konkani", ("Deva", "Knda", "Latn"), ("gom", "knn")),
        Language("ks", "Kashmiri", ("Arab", "Deva"), ("kas",)),
        Language("mai", "Maithili", ("Deva",)),
        Language("ml", "Malayalam", ("Mlym",), ("mal",)),
        Language("mni", "Manipuri", ("Beng", "Mtei"), ("meitei",)),
        Language("mr", "Marathi", ("Deva",), ("mar",)),
        Language("ne", "Nepali", ("Deva",), ("nep", "npi")),
        Language("or", "Odia", ("Orya",), ("ori", "ory", "oriya")),
        Language("pa", "Punjabi", ("Guru", "Arab"), ("pan", "panjabi")),
        Language("sa", "Sanskrit", ("Deva",), ("san",)),
        Language("sat", "Santali", ("Olck", "Deva", "Beng", "Orya", "Latn")),
        Language("sd", "Sindhi", ("Arab", "Deva"), ("snd",)),
        Language("su", "Sundanese", ("Latn",), ("sun",)),
        Language("ta", "Tamil", ("Taml",), ("tam",)),
        Language("te", "Telugu", ("Telu",), ("tel",)),
        Language("ur", "Urdu", ("Arab",), ("urd",)),
    )
}
_INDIC_NAMES = {
    "অসমীয়া": "as", "বাংলা": "bn", "ગુજરાતી": "gu", "हिन्दी": "hi", "हिंदी": "hi", "ಕನ್ನಡ": "kn", "മലയാളം": "ml",
    "मराठी": "mr", "नेपाली": "ne", "ଓଡ଼ିଆ": "or", "ਪੰਜਾਬੀ": "pa", "தமிழ்": "ta", "తెలుగు": "te", "اردو": "ur",
    **dict.fromkeys((
        "ইংৰাজী", "ইংরেজি", "અંગ્રેજી", "अंग्रेज़ी", "अंग्रेजी", "ಇಂಗ್ಲಿಷ್", "ഇംഗ്ലീഷ്", "इंग्रजी", "ଇଂରାଜୀ", "ਅੰਗਰੇਜ਼ੀ",
        "ஆங்கிலம்", "ఆంగ్లం", "ఇంగ్లీష్", "انگریزی",
    ), "en"),
}  # fmt: skip
LANGUAGES_BY_NAME = {
    name: language
    for language in LANGUAGES.values()
    for name in (language.code, language.name.lower(), *language.aliases)
} | {name: LANGUAGES[code] for name, code in _INDIC_NAMES.items()}
AMBIGUOUS_CODES = frozenset({"as", "or", "sat", "sun", "mar", "pan", "doi"})  # also common words and abbreviations


def find_language(name: str) -> Language:
    """Look up a language. An ISO 639 language outside LANGUAGES has no scripts, and gets language-neutral rules.

    Args:
        name: A code, tag or name: `hi`, `hin`, `hin_Deva`, `hi-IN` and `Hindi` are equivalent.
    """
    subtag = re.split("[-_]", name.strip().lower())[0]
    if subtag in LANGUAGES_BY_NAME:
        return LANGUAGES_BY_NAME[subtag]

    from iso639 import Lang, is_language  # deferred: its tables are slow to load

    iso_name = subtag if len(subtag) <= 3 else subtag.title()
    if not is_language(iso_name):
        raise UserError(f"{name!r} is not a language. Give an ISO 639 code, such as one of {', '.join(LANGUAGES)}.")
    iso_language = Lang(iso_name)
    code = iso_language.pt1 or iso_language.pt3 or iso_language.pt2t or iso_language.pt5
    return LANGUAGES_BY_NAME.get(code) or Language(code, iso_language.name)


def find_script_subtag(name: str) -> str | None:
    """Return the ISO 15924 code in a tag such as `hi-Latn` or `kas_Deva`, or None if `name` has none."""
    return next((subtag.title() for subtag in re.split("[-_]", name.strip())[1:] if len(subtag) == 4), None)


def find_language_in_script(name: str) -> Language:
    """Like `find_language`, but a tag such as `kas_Deva` leaves only that one of the language's scripts."""
    language, script = find_language(name), find_script_subtag(name)
    return replace(language, scripts=(script,)) if script and script in language.scripts else language


def find_input_tag(name: str) -> str:
    """Return the code of the language `name`, with ROMANIZED_SUFFIX if `name` replaces its script by Latin."""
    language = find_language(name)
    is_romanized = find_script_subtag(name) == "Latn" and language.scripts[:1] not in ((), ("Latn",))
    return language.code + ROMANIZED_SUFFIX * is_romanized


def check_native_target(name: str) -> None:
    """Raise UserError if the target language `name` requests Latin letters in place of its script, as hi-Latn does."""
    if (tag := find_input_tag(name)).endswith(ROMANIZED_SUFFIX):
        code = tag.removesuffix(ROMANIZED_SUFFIX)
        raise UserError(f"The target cannot be {tag}. Translate into {code}, and then transliterate the result.")


def parse_language_codes(names: str) -> tuple[str, ...]:
    """Return the unique codes, in order, for a comma-separated list such as `hi,te,Tamil`."""
    nonblank_names = [name for name in names.split(",") if name.strip()] or [names]
    return tuple(dict.fromkeys(find_language(name).code for name in nonblank_names))


def build_directions(sources: Sequence[str], targets: Sequence[str]) -> list[Direction]:
    """Return the product of the codes in `sources` and `targets`, without same-language pairs."""
    for codes, opposite_codes in ((sources, targets), (targets, sources)):
        if len(codes) == 1 and codes[0] in opposite_codes:
            raise UserError(f"The source and the target are both {format_language_names(codes)}. Check -s and -t.")
    return [(source, target) for source in sources for target in targets if source != target]


def filter_directions(
    directions: Iterable[Direction], source: str | None = None, target: str | None = None
) -> list[Direction]:
    """Return the directions that match `source` and `target`, in order; possibly none.

    Args:
        directions: The candidates.
        source: A language name or a comma-separated list of names. None or "" matches every language.
        target: Likewise, for the target side.
    """
    matches = list(directions)
    for side, names in enumerate((source, target)):
        if names:
            codes = parse_language_codes(names)
            matches = [direction for direction in matches if direction[side] in codes]
    return matches


def choose_direction(directions: Sequence[Direction], source: str | None, target: str | None) -> Direction:
    """Return the single direction that matches, or raise UserError.

    Args:
        directions: A model's directions.
        source: A language name, or None if only one source language is possible.
        target: Likewise, for the target side.
    """
    for side, name, preposition in ((0, source, "from"), (1, target, "into")):
        if name is not None:
            language = find_language(name)
            if not (matches := filter_directions(directions, source, target if side else None)):
                supported_names = format_language_names(direction[side] for direction in directions)
                raise UserError(
                    f"This model translates {preposition} {supported_names}, not {language.name}. "
                    "Choose another model, or chain a second one with --via."
                )
            directions = matches
    for side, preposition, flag in ((0, "from", "source language: -s"), (1, "into", "target language: -t")):
        if len(codes := list(dict.fromkeys(direction[side] for direction in directions))) > 1:
            raise UserError(
                f"This model translates {preposition} {format_language_names(codes)}. "
                f"Choose the {flag} {' or '.join(codes)}."
            )
    return directions[0]


def format_directions(directions: Iterable[Direction]) -> str:
    """Format `directions` as in "en to hi, en to te"."""
    return ", ".join(f"{source} to {target}" for source, target in directions)


def format_language_names(codes: Iterable[str]) -> str:
    """Format `codes` as in "Hindi, Telugu and Tamil"."""
    *names, last_name = (find_language(code).name for code in dict.fromkeys(codes))
    return f"{', '.join(names)} and {last_name}" if names else last_name
