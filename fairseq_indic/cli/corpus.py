"""`clean` and `prepare`."""

__lazy_modules__ = [
    "fairseq_indic.corpus.clean",
    "fairseq_indic.corpus.prepare",
    "fairseq_indic.io.atomic",
    "fairseq_indic.pipeline.learning",
    "fairseq_indic.text.simplification",
]

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from fairseq_indic.cli.options import Columns, Encoding, Force, expand_option_groups, split_commas
from fairseq_indic.corpus.clean import clean
from fairseq_indic.corpus.prepare import choose_pipeline, prepare
from fairseq_indic.corpus.settings import OPTIONAL_FILTERS, CleanSettings, ReadSettings, SplitSettings
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.settings import SETTING_CHOICES, PipelineSettings
from fairseq_indic.text.simplification import Simplification

app = Typer()

_SOURCE_OPTION = Option("--source", "-s", metavar="LANG", help="Source language, or a list: hi,te.")
_TARGET_OPTION = Option("--target", "-t", metavar="LANG", help="Target language, or a list: hi,te.")
Train = Annotated[
    list[Path] | None,
    Option(
        metavar="CORPUS",
        help="A prefix (train for train.en and train.hi), a TSV, CSV, XLSX, JSON Lines, Parquet or TMX file, or a "
        "directory or ZIP file of those. May be compressed. Repeatable.",
    ),
]
Synthetic = Annotated[
    list[Path] | None,
    Option(metavar="CORPUS", help="Pairs with machine-translated sources. Output of `backtranslate` is detected."),
]
Valid = Annotated[list[Path] | None, Option(metavar="CORPUS", help="Validation pairs: not filtered or trained on.")]
Test = Annotated[list[Path] | None, Option(metavar="CORPUS", help="Test pairs: not filtered or trained on.")]
Exclude = Annotated[
    list[Path] | None,
    Option(metavar="FILE|CORPUS", help="A benchmark whose sentences are excluded from training. Repeatable."),
]

Replicas = Annotated[
    str,
    Option(
        metavar="pairs|first|drop|keep",
        help="Deduplication. pairs: remove duplicate pairs. first: keep one pair per source and per target. "
        "drop: remove every sentence that has several translations. keep: remove none.",
    ),
]
MaxWords = Annotated[int, Option(metavar="N", help="Remove pairs with more words on either side.")]
MaxCharacters = Annotated[int, Option(metavar="N", help="Remove pairs with more characters on either side.")]
MaxRatio = Annotated[float, Option(metavar="X", help="Maximum length ratio of a pair, relative to its corpus.")]
RemoveMisaligned = Annotated[
    bool, Option("--remove-misaligned", help="Align words, and remove pairs that are not translations. Slower.")
]
RemoveWrongLanguage = Annotated[
    bool, Option("--remove-wrong-language", help="Remove pairs with a side in another language of the same script.")
]
Keep = Annotated[
    list[str] | None, Option(metavar="REASON", help=f"Disable a filter: {', '.join(OPTIONAL_FILTERS)}. Repeatable.")
]

Lowercase = Annotated[bool, Option("--lowercase", help="Lowercase all text.")]
RemoveSymbols = Annotated[bool, Option("--remove-symbols", help="Remove symbols, such as emoji and currency signs.")]
RemovePunctuation = Annotated[bool, Option("--remove-punctuation", help="Remove punctuation.")]
RemoveStopWords = Annotated[bool, Option("--remove-stop-words", help="Remove stop words.")]


def _build_choice_option(name: str, description: str) -> Any:
    """The default appears only in the help text, so that --like can detect whether the flag was passed."""
    default = getattr(PipelineSettings, name)
    return Option(metavar="|".join(SETTING_CHOICES[name]), help=f"{description} [default: {default}]")


def _build_file_option(description: str) -> Any:
    return Option(metavar="FILE", help=description)


def _collect_corpora(
    train: Train = None,
    synthetic: Synthetic = None,
    valid: Valid = None,
    test: Test = None,
    exclude: Exclude = None,
) -> dict[str, Any]:
    return {"train": train or (), "synthetic": synthetic or (), "valid": valid, "test": test, "exclude": exclude or ()}


def _build_read_settings(encoding: Encoding = ReadSettings.encoding, columns: Columns = None) -> ReadSettings:
    return ReadSettings(encoding, split_commas(columns))


def _build_clean_settings(
    replicas: Replicas = CleanSettings.replicas,
    max_words: MaxWords = CleanSettings.max_words,
    max_characters: MaxCharacters = CleanSettings.max_characters,
    max_ratio: MaxRatio = CleanSettings.max_ratio,
    remove_misaligned: RemoveMisaligned = False,
    remove_wrong_language: RemoveWrongLanguage = False,
    keep: Keep = None,
) -> CleanSettings:
    return CleanSettings(
        replicas, max_words, max_characters, max_ratio, remove_misaligned, tuple(keep or ()), remove_wrong_language
    )


def _build_simplification(
    lowercase: Lowercase = False,
    remove_symbols: RemoveSymbols = False,
    remove_punctuation: RemovePunctuation = False,
    remove_stop_words: RemoveStopWords = False,
) -> "Simplification":  # quoted, so that reading the signature does not import it
    return Simplification(lowercase, remove_symbols, remove_punctuation, remove_stop_words)


_with_corpus_options = expand_option_groups(
    corpora=_collect_corpora,
    reading=_build_read_settings,
    cleaning=_build_clean_settings,
    simplification=_build_simplification,
)


@app.command("clean")
@_with_corpus_options
def run_clean(
    source: Annotated[str, _SOURCE_OPTION],
    target: Annotated[str, _TARGET_OPTION],
    out: Annotated[Path, Option(metavar="DIR", help="Output directory for the text, removed.tsv and report.json.")],
    *,
    corpora: dict[str, Any],
    reading: ReadSettings,
    cleaning: CleanSettings,
    simplification: "Simplification",
    force: Force = False,
) -> None:
    """Normalize, filter and deduplicate a parallel corpus. Reports every removed pair."""
    report = clean(
        source,
        target,
        out=out,
        **corpora,
        reading=reading,
        cleaning=cleaning,
        simplification=simplification,
        force=force,
    )
    print(report)


@app.command("prepare")
@_with_corpus_options
def run_prepare(
    out: Annotated[Path, Option(metavar="DATA", help="Output directory.")],
    source: Annotated[str | None, _SOURCE_OPTION] = None,
    target: Annotated[str | None, _TARGET_OPTION] = None,
    *,
    corpora: dict[str, Any],
    split: Annotated[
        str | None, Option(metavar="RATIO", help="Split --train as TRAIN:TEST (80:20) or TRAIN:VALID:TEST (80:10:10).")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Random seed for selecting held-out pairs.")] = SplitSettings.seed,
    like: Annotated[Path | None, Option(metavar="DATA|MODEL", help="Reuse its pipeline and dictionaries.")] = None,
    units: Annotated[str | None, _build_choice_option("units", "Token granularity.")] = None,
    subword_model: Annotated[str | None, _build_choice_option("subword_model", "Subword algorithm.")] = None,
    vocab_size: Annotated[int | None, Option(metavar="N", help="Maximum dictionary size. [default: estimated]")] = None,
    joint_vocabulary: Annotated[bool, Option("--joint-vocabulary", help="One vocabulary for both sides.")] = False,
    source_sentencepiece: Annotated[Path | None, _build_file_option("An existing source SentencePiece model.")] = None,
    target_sentencepiece: Annotated[Path | None, _build_file_option("An existing target SentencePiece model.")] = None,
    source_dictionary: Annotated[Path | None, _build_file_option("An existing source fairseq dictionary.")] = None,
    target_dictionary: Annotated[Path | None, _build_file_option("An existing target fairseq dictionary.")] = None,
    factors: Annotated[str | None, _build_choice_option("factors", "Linguistic features of source words.")] = None,
    tagger: Annotated[
        Path | None, Option(metavar="TAGGER|CONLLU", help="Tagger for --factors. [default: the shipped one, if any]")
    ] = None,
    lemma_threshold: Annotated[
        int | None,
        Option(metavar="N", help=f"Minimum count of an unsplit lemma. [default: {PipelineSettings.lemma_threshold}]"),
    ] = None,
    reading: ReadSettings,
    cleaning: CleanSettings,
    simplification: "Simplification",
    force: Force = False,
) -> None:
    """Prepare a parallel corpus for `train`. Cleans it, learns its vocabulary and binarizes it.

    DATA also contains each split as plain text, such as test.en, for `translate` and `score`.
    """
    check_inputs_outside_output(out, [like] if like else [])
    options = {
        "units": units,
        "subword_model": subword_model,
        "vocab_size": vocab_size,
        "joint_vocabulary": joint_vocabulary,
        "factors": factors,
        "lemma_threshold": lemma_threshold,
        **asdict(simplification),
    }
    overrides = {name: value for name, value in options.items() if value is not None and value is not False}
    report = prepare(
        choose_pipeline(source, target, like, overrides),
        out=out,
        **corpora,
        reading=reading,
        language_names=[name for name in (source, target) if name],
        cleaning=cleaning,
        splitting=SplitSettings(split, seed),
        supplied=SuppliedFiles(
            source_sentencepiece, target_sentencepiece, source_dictionary, target_dictionary, tagger
        ),
        base_model=like,
        force=force,
    )
    print(report)
