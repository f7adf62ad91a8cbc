"""The API's request and response schemas. Class names, docstrings and descriptions are published in /openapi.json."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import (
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    Json,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from fairseq_indic.detection.detector import Detection
from fairseq_indic.translation.result import Origin, WarningCode

_MAX_TEXT_COUNT = 100_000
_MAX_ALTERNATIVES = 10
_MAX_QUERY_LENGTH = 2_000

LanguageCode = Annotated[str, Field(min_length=1, max_length=40)]
Source = Annotated[LanguageCode, Field(description="A code from /languages, or `auto`.", examples=["en"])]
Target = Annotated[LanguageCode, Field(description="One of the source's targets in /languages.", examples=["hi"])]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[
    Annotated[Text, Tag("text")]
    | Annotated[list[str], Field(min_length=1, max_length=_MAX_TEXT_COUNT, fail_fast=True), Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list) else "text"),
]
Offsets = Annotated[tuple[int, int], Field(description="Start and end, in code points.")]
SegmentOrigin = Literal["model", "memory", "source", "transliteration"]


@dataclass(frozen=True)
class Upload:
    """The `file` part of a multipart form."""

    name: str
    data: bytes


def _check_upload(value: object) -> Upload:
    if not isinstance(value, Upload):
        raise ValueError("send one file, with its name, in a multipart form")
    return value


class ApiRequest(BaseModel):
    api_key: str = Field("", description="Required if the server has a key, unless sent as a bearer token.")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Clients send null or an empty string for an unused field."""
        return {name: value for name, value in fields.items() if value is not None and value != ""}


class TranslateRequest(ApiRequest):
    q: Texts = Field(description="A text, or a list of texts.", examples=["turn off the light"])
    source: Source
    target: Target
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=_MAX_ALTERNATIVES, description="The maximum number of alternatives.")
    segments: bool = Field(False, description="Whether to describe each sentence. Only for the format `text`.")


class TranslateFileRequest(ApiRequest):
    file: Annotated[Upload, PlainValidator(_check_upload), WithJsonSchema({"type": "string", "format": "binary"})]
    source: Source
    target: Target
    format: str | None = Field(None, description="The document format. By default, the file's suffix selects it.")
    column: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = Field(
        [], description="The header or number of a table's column to translate. Repeatable."
    )
    encoding: str = Field("utf-8", description="The encoding of a text file that declares none.")
    check_language: bool = Field(True, description="Whether to refuse a file that is not in the source language.")
    corrections: Json[list[tuple[str, Text]]] = Field(
        [], description="A JSON list of [source, translation] pairs, which replace those segments' translations."
    )
    segments: bool = Field(False, description="Whether to list each distinct paragraph, cell or message.")
    progress: bool = Field(
        False, description="Respond in JSON Lines: `{completed, total}` at intervals, and then the result or an error."
    )


class DetectRequest(ApiRequest):
    q: Text = Field(examples=["यह कौन सी भाषा है?"])


class SummarizeRequest(ApiRequest):
    q: Text = Field(description="The document, as plain text.", examples=["The river rose. It fell again."])
    source: LanguageCode = Field("auto", description="Its language, or `auto`.")
    target: LanguageCode | None = Field(None, description="A language to translate the summary into.")
    sentences: int = Field(3, ge=1, le=100)
    keywords: int = Field(10, ge=0, le=100)


class SearchRequest(ApiRequest):
    q: Text = Field(max_length=_MAX_QUERY_LENGTH, description="The query.", examples=["नदी"])
    source: LanguageCode = Field("auto", description="Its language, or `auto`.")
    top: int = Field(10, ge=1, le=100, description="The maximum number of hits.")


class DocumentRequest(ApiRequest):
    id: Text = Field(description="The id of a search hit.", examples=["delhi"])


class DetectedLanguage(TypedDict):
    language: Annotated[str, Field(description="`und` if the language is undetermined.")]
    confidence: Annotated[float, Field(ge=0, le=100)]


def format_detection(detection: Detection) -> DetectedLanguage:
    """Convert the confidence of `detection` to LibreTranslate's scale."""
    return {"confidence": round(100.0 * detection.confidence, 1), "language": detection.language}


class Error(TypedDict):
    error: str
    keyRequired: NotRequired[Annotated[bool, Field(description="Set if the API key is missing or invalid.")]]
    detectedLanguage: NotRequired[Annotated[DetectedLanguage, Field(description="Of a file in the target language.")]]


class Term(TypedDict):
    """A glossary term and its translation."""

    source: Offsets
    target: Offsets


class SegmentDetails(TypedDict):
    language: Annotated[str, Field(description="The language that it was read as.")]
    confidence: float
    warnings: list[WarningCode]
    origin: Annotated[SegmentOrigin, Field(description="`source` if it was copied.")]
    terms: list[Term]
    nativeSource: NotRequired[Annotated[str, Field(description="A romanized source, as the memory looks it up.")]]


class Segment(SegmentDetails):
    """One sentence. Its offsets, and those of its terms, refer to `q` and `translatedText`."""

    source: Offsets
    target: Offsets


class FileSegment(SegmentDetails):
    """A paragraph, cell or message, with inline markup as `<1>` and `</1>`. Its terms' offsets refer to its texts."""

    source: str
    target: str


class FileReport(TypedDict):
    fileName: str
    segmentCount: Annotated[int, Field(description="The number of distinct paragraphs, cells or messages.")]
    doubtfulCount: Annotated[int, Field(description="Those that have a warning.")]
    detectedLanguage: NotRequired[DetectedLanguage]
    segments: NotRequired[list[FileSegment]]


class TranslatedFile(FileReport):
    translatedFileUrl: str


class Translated(TypedDict):
    """Where `q` is a list, each field is a list with an entry for each text."""

    translatedText: str | list[str]
    confidence: Annotated[float | list[float], Field(description="From 0 to 1: that of the worst sentence.")]
    warnings: Annotated[list[WarningCode] | list[list[WarningCode]], Field(description="Empty if no check failed.")]
    origin: Origin | list[Origin]
    detectedLanguage: NotRequired[DetectedLanguage | list[DetectedLanguage]]
    alternatives: NotRequired[list[str] | list[list[str]]]
    segments: NotRequired[list[Segment] | list[list[Segment]]]


class Summarized(TypedDict):
    language: str
    sentences: list[str]
    keywords: list[str]
    translatedSentences: NotRequired[list[str]]
    translatedKeywords: NotRequired[list[str]]


class Hit(TypedDict):
    id: str
    title: str
    score: float
    snippet: str
    highlights: Annotated[list[tuple[int, int]], Field(description="Start and end in `snippet`, in code points.")]
    translatedSnippet: Annotated[str | None, Field(description="In the query's language, if translatable.")]


class SearchResults(TypedDict):
    queryLanguage: str
    translatedQuery: str
    hits: list[Hit]


class IndexedDocument(TypedDict):
    id: str
    title: str
    text: str
    language: str


class NamedLanguage(TypedDict):
    code: str
    name: str


class ServedLanguage(NamedLanguage):
    targets: list[str]


class DefaultLanguages(TypedDict):
    source: NamedLanguage
    target: NamedLanguage


class FrontendSettings(TypedDict):
    charLimit: Annotated[int, Field(description="A text of this many characters always fits in a request.")]
    frontendTimeout: Annotated[int, Field(description="Milliseconds to wait after a keystroke.")]
    apiKeys: bool
    keyRequired: bool
    suggestions: bool
    filesTranslation: bool
    supportedFilesFormat: list[str]
    language: DefaultLanguages


class Health(TypedDict):
    status: Literal["ok"]
    queue: Annotated[int, Field(description="Requests that are waiting or running.")]


class KnownLanguage(TypedDict):
    name: str
    direction: Literal["ltr", "rtl", "auto"]


class Route(TypedDict):
    source: str
    target: str
    via: str | None


class Capabilities(TypedDict):
    languages: dict[str, KnownLanguage]
    routes: list[Route]
    indexLanguage: str | None
    keyRequired: bool
    maxBodyBytes: int
    romanizedSources: list[str]
    fileSuffixes: list[str]
