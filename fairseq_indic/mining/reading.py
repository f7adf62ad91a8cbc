"""Reading one language's sentences from a document, or from a directory or ZIP archive in several languages."""

__lazy_modules__ = ["fairseq_indic.detection.detector"]

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairseq_indic.detection.detector import detect, detectable_languages
from fairseq_indic.documents.api import is_hidden_name, list_files, read_segments
from fairseq_indic.documents.plain import is_hard_wrapped
from fairseq_indic.documents.registry import find_format
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import is_archive, list_archive_members
from fairseq_indic.io.files import get_format_suffix
from fairseq_indic.languages import LANGUAGES, Language, find_language
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.text.sentences import split_sentences

_MIN_LANGUAGE_SHARE = 0.2  # of a document's characters. If both languages reach it, the document is bilingual
_MIN_DETECTION_CHARACTERS = 200
_MAX_DETECTION_CHARACTERS = 5000
_SYSTEM_FILE_NAMES = ("desktop.ini", "thumbs.db")


@dataclass
class LanguageDocuments:
    """The documents of one language under `path`."""

    path: Path
    language: Language
    sentences_by_file: dict[Path, list[str]] = field(default_factory=dict)
    other_files: list[Path] = field(default_factory=list)  # without text in `language`
    skip_reasons: dict[Path, str] = field(default_factory=dict)  # messages that name the file

    def skip_file(self, file: Path, predicate: str) -> None:
        self.sentences_by_file.pop(file, None)
        self.skip_reasons[file] = f"{file} {predicate}."


def can_distinguish_languages(language: Language, other: Language) -> bool:
    """Return whether the script or the detector tells a sentence in `language` from one in `other`."""
    if not (language.scripts and other.scripts):
        return "Latn" not in (*language.scripts, *other.scripts) and bool(language.scripts or other.scripts)
    if language.scripts[0] != other.scripts[0]:
        return True
    codes = {language.code, other.code}  # the detector knows a language only in its primary script
    return codes <= detectable_languages() and all(LANGUAGES[code].scripts[0] == other.scripts[0] for code in codes)


def read_documents(path: Path, language: Language, other: Language, settings: DocumentSettings) -> LanguageDocuments:
    """Read the text in `language` from `path`, or raise UserError if there is none.

    Args:
        path: A document, a directory or a ZIP archive. In the last two, an unreadable file is skipped.
        language: The language to keep.
        other: The language of the other side, whose documents and sentences may be under `path` too.
        settings: The format and the encoding.
    """
    documents, is_collection = LanguageDocuments(path, language), path.is_dir() or is_archive(path)
    errors, unsupported = [], []
    for file in _list_documents(path) if is_collection else [path]:
        if is_collection and not (find_format(file) or _has_text_suffix(file, language, other)):
            unsupported.append(file)
            documents.skip_file(file, "is not in a supported format")
            continue
        try:
            sentences = _read_sentences(file, language.code, settings)
        except UserError as error:
            if not is_collection:
                raise
            errors.append(str(error))
            documents.skip_reasons[file] = str(error)
            continue
        if selected := _select_sentences(sentences, language, other):
            documents.sentences_by_file[file] = selected
        else:
            documents.other_files.append(file)
    if not documents.sentences_by_file and other.scripts and other.scripts[0] in language.scripts[1:]:
        return read_documents(path, replace(language, scripts=other.scripts[:1]), other, settings)  # Latin Konkani
    if not documents.sentences_by_file:
        fix = errors[0] if errors else "Check -s, -t and the order of the paths."
        if unsupported and not errors:
            fix += f" Files such as {unsupported[0].name} are not supported: save them as DOCX or text."
        raise UserError(f"{path} has no text in {language.name}. {fix}")
    _skip_copies(documents)
    _skip_related_languages(documents)
    return documents


def _list_documents(path: Path) -> list[Path]:
    files = list_files(path) if path.is_dir() else sorted(list_archive_members(path))
    return [
        file
        for file in files
        if file.name.lower() not in _SYSTEM_FILE_NAMES and not any(map(is_hidden_name, file.relative_to(path).parts))
    ]


def _has_text_suffix(path: Path, *languages: Language) -> bool:
    labels = [label for language in languages for label in (language.code, *language.aliases)]
    return get_format_suffix(path).lstrip(".").partition("_")[0] in ("", "txt", "text", *labels)


def _read_sentences(file: Path, language: str, settings: DocumentSettings) -> list[str]:
    format_name = find_format(file)
    if settings.format in ("lines", "paragraphs") and format_name in ("docx", "xlsx", "html"):
        settings = replace(settings, format=None)  # the option describes the plain text files beside this one
    segments = read_segments(file, language, settings)
    if not (format_name or settings.format) and is_hard_wrapped(segments):
        segments = read_segments(file, language, replace(settings, format="paragraphs"))
    if not segments:
        raise UserError(f"{file} has no text.")
    return [sentence for segment in normalize_lines(segments) for sentence in split_sentences(segment)]


def _select_sentences(sentences: list[str], language: Language, other: Language) -> list[str]:
    """Return all `sentences` if they are in `language`, its part of them if they are bilingual, and else none."""
    labels = _label_sentences(sentences, language, other)
    sizes = Counter[str | None]()
    for sentence, label in zip(sentences, labels, strict=True):
        sizes[label] += len(sentence) * (label is not None)
    min_size = _MIN_LANGUAGE_SHARE * sizes.total()
    if not sizes[language.code] or sizes[language.code] < min_size:
        return []
    if sizes[other.code] < min_size:
        return sentences
    return [sentence for sentence, label in zip(sentences, labels, strict=True) if label != other.code]


def _label_sentences(sentences: list[str], language: Language, other: Language) -> list[str | None]:
    """Return each sentence's language code, "" for a third script, or None if it has no letters."""
    scripts = list(map(find_dominant_script, sentences))
    is_distinguishable = can_distinguish_languages(language, other)
    if is_distinguishable and language.scripts[:1] == other.scripts[:1]:
        detections = detect(sentences, (language.code, other.code))
        return [script and detection.language for script, detection in zip(scripts, detections, strict=True)]
    owners = (language, other) if is_distinguishable else (language,)
    codes = {script: owner.code for owner in owners for script in owner.scripts[1:]}
    codes |= {owner.scripts[0]: owner.code for owner in owners if owner.scripts}
    default_code = next((owner.code for owner in owners if not owner.scripts), "")
    return [script and codes.get(script, default_code) for script in scripts]


def _skip_copies(documents: LanguageDocuments) -> None:
    originals: dict[tuple[str, ...], Path] = {}
    for file in sorted(documents.sentences_by_file, key=lambda file: len(str(file))):  # "a" before "a (1)"
        if (original := originals.setdefault(tuple(documents.sentences_by_file[file]), file)) != file:
            documents.skip_file(file, f"is a copy of {original.name}")


def _skip_related_languages(documents: LanguageDocuments) -> None:
    """Skip the documents in a third language of the same script, such as Marathi beside Hindi."""
    if len(documents.sentences_by_file) < 2:
        return
    texts = [" ".join(sentences)[:_MAX_DETECTION_CHARACTERS] for sentences in documents.sentences_by_file.values()]
    detections = detect(texts)
    if all(detection.language != documents.language.code for detection in detections):
        return  # the detector doesn't know this language
    for file, text, (code, confidence) in zip(list(documents.sentences_by_file), texts, detections, strict=True):
        if code != documents.language.code and confidence >= 0.95 and len(text) >= _MIN_DETECTION_CHARACTERS:
            documents.skip_file(file, f"is in {find_language(code).name}")
