"""Learning the native pipeline from corpus statistics: vocabularies, learned or external, and the factor inventory."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.pipeline.counts import (
    PartitionCounts,
    TextCounts,
    compute_weighted_word_counts,
    estimate_vocab_size,
    merge_by_language,
)
from fairseq_indic.pipeline.factors import (
    CASE_FEATURES,
    FactorEncoder,
    FactorInventory,
    TaggedTokens,
    build_bundle,
    get_state_features,
    lemmatize_token,
    split_case,
)
from fairseq_indic.pipeline.native import LanguageMetadata, NativePipeline
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.vocabulary import (
    JOINER_TOKEN,
    PLACEHOLDER_TOKENS,
    RESERVED_CHARACTERS,
    SPECIAL_TOKENS,
    SYNTHETIC_TAG,
    WORD_START,
    Vocabulary,
    format_language_tag,
    read_dictionary,
    select_fallback_bytes,
)
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.tagging.training import resolve_tagger
from fairseq_indic.text.tokenization import SubwordModel, tokenize_word, train_subword_model
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH

logger = logging.getLogger(__name__)

_TRAINING_WORDS_PER_PIECE = 12  # rarer words would slow SentencePiece training and barely change its result
_MIN_CHARACTER_FREQUENCY = 1e-7
_MAX_LEMMAS = 30_000


@dataclass(frozen=True)
class SuppliedFiles:
    """External files that replace learned parts of the pipeline.

    Attributes:
        source_sentencepiece: A SentencePiece model for the source.
        target_sentencepiece: A SentencePiece model for the target.
        source_dictionary: A fairseq dictionary for the source. Its symbols keep their ids.
        target_dictionary: A fairseq dictionary for the target.
        tagger: A TAGGER, or a CoNLL-U file to train one on. The annotations themselves are not used as factors,
            because text at inference time has none and must be tagged in the same way.
    """

    source_sentencepiece: Path | None = None
    target_sentencepiece: Path | None = None
    source_dictionary: Path | None = None
    target_dictionary: Path | None = None
    tagger: Path | None = None


def learn_pipeline(
    settings: PipelineSettings, partitions: Sequence[PartitionCounts], supplied: SuppliedFiles | None = None
) -> NativePipeline:
    """Learn a pipeline. The result is a deterministic function of the arguments.

    Args:
        settings: The languages, units, vocabulary size and factors.
        partitions: The counts of the cleaned training sentences.
        supplied: External files to use instead of learned ones.
    """
    supplied = supplied or SuppliedFiles()
    if supplied.tagger and settings.factors == "none":
        raise UserError(f"--tagger {supplied.tagger} has no effect. Add --factors pos or --factors morphology.")
    source_counts = merge_by_language(partitions, 0)
    scripts = _detect_scripts(settings, partitions, supplied)
    profiles = {language: counts.build_profile() for language, counts in source_counts.items()}
    word_counts = [compute_weighted_word_counts(partitions, side, scripts[side]) for side in (0, 1)]
    sizes = [settings.vocab_size or estimate_vocab_size(partitions, side, settings.units) for side in (0, 1)]

    tagger = None if settings.factors == "none" else resolve_tagger(supplied.tagger, settings.source_language)
    if tagger:
        word_counts[0] = _lowercase_word_counts(word_counts[0])
    elif settings.factors != "none":
        logger.warning(
            "There is no tagger for %s, so --factors is ignored. Set --tagger to a TAGGER or a CoNLL-U file.",
            settings.source_language,
        )
        settings = replace(settings, factors="none")
    source, target = _build_vocabularies(settings, sizes, word_counts, supplied)

    encoder = None
    if tagger:
        inventory = _learn_inventory(source_counts[settings.source_language], tagger, settings)
        source = source.with_symbols(WORD_START + lemma for lemma in inventory.lemmas)
        if settings.joint_vocabulary:
            target = source  # fairseq shares embeddings only between equal dictionaries
        encoder = FactorEncoder(settings.factors, inventory, tagger, source)
    directions = list(dict.fromkeys(partition.direction for partition in partitions))
    return NativePipeline(settings, source, target, directions, LanguageMetadata(profiles, *scripts), encoder)


def _detect_scripts(
    settings: PipelineSettings, partitions: Sequence[PartitionCounts], supplied: SuppliedFiles
) -> list[dict[str, str]]:
    """Return each side's native scripts if it is transliterated: it has several languages and a learned vocabulary."""
    external_paths = [
        supplied.source_sentencepiece or supplied.source_dictionary,
        supplied.target_sentencepiece or supplied.target_dictionary,
    ]
    return [
        {language: counts.detect_script(language) for language, counts in merge_by_language(partitions, side).items()}
        if len(languages) > 1 and not (any(external_paths) if settings.joint_vocabulary else external_paths[side])
        else {}
        for side, languages in enumerate((settings.source_languages, settings.target_languages))
    ]


def _build_vocabularies(
    settings: PipelineSettings, sizes: list[int], word_counts: list[Counter[str]], supplied: SuppliedFiles
) -> tuple[Vocabulary, Vocabulary]:
    def build_vocabulary(
        counts: Counter[str], size: int, model_path: Path | None, dictionary_path: Path | None, *tags: str
    ) -> Vocabulary:
        if model_path or dictionary_path:
            return _load_external_vocabulary(model_path, dictionary_path, settings.units, tags)
        return _learn_vocabulary(counts, size, settings, tags)

    tags = (SYNTHETIC_TAG, *map(format_language_tag, settings.target_languages))
    if not settings.joint_vocabulary:
        return (
            build_vocabulary(
                word_counts[0], sizes[0], supplied.source_sentencepiece, supplied.source_dictionary, *tags
            ),
            build_vocabulary(word_counts[1], sizes[1], supplied.target_sentencepiece, supplied.target_dictionary),
        )
    model_path = _select_joint_path(supplied.source_sentencepiece, supplied.target_sentencepiece)
    dictionary_path = _select_joint_path(supplied.source_dictionary, supplied.target_dictionary)
    size = settings.vocab_size or sum(sizes)
    joint = build_vocabulary(word_counts[0] + word_counts[1], size, model_path, dictionary_path, *tags)
    return joint, joint


def _select_joint_path(source_path: Path | None, target_path: Path | None) -> Path | None:
    if source_path and target_path and source_path.resolve() != target_path.resolve():
        raise UserError(f"--joint-vocabulary cannot use both {source_path} and {target_path}. Pass only one of them.")
    return source_path or target_path


def _learn_vocabulary(
    word_counts: Counter[str], size: int, settings: PipelineSettings, tags: Sequence[str]
) -> Vocabulary:
    """Learn at most `size` symbols, unless the reserved symbols and the alphabet alone exceed that."""
    reserved = [*SPECIAL_TOKENS, *PLACEHOLDER_TOKENS, JOINER_TOKEN, *tags]
    if settings.units == "word":
        tokens = [token for token, _ in _count_word_units(word_counts).most_common(max(1, size - len(reserved)))]
        return Vocabulary([*reserved, *tokens], settings.units)

    model = None
    alphabet = _select_alphabet(word_counts, max_size=max(200, size // 2))
    pieces = [WORD_START, *alphabet]
    if settings.units == "subword":
        piece_count = size - len(reserved) - len(select_fallback_bytes(set(alphabet)))
        model = train_subword_model(
            _select_training_words(word_counts, alphabet, size), piece_count, settings.subword_model
        )
        pieces = model.get_pieces()
    symbols = [*reserved, *select_fallback_bytes(set(pieces)), *pieces]
    if len(symbols) > size and settings.vocab_size:
        logger.warning("--vocab-size is %d, but the alphabet and the reserved symbols need %d.", size, len(symbols))
    return Vocabulary(symbols, settings.units, model)


def _count_word_units(word_counts: Mapping[str, int]) -> Counter[str]:
    """Attached punctuation is a separate symbol. An attached word uses the word-initial symbol after a joiner."""
    token_counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        for index, token in enumerate(tokenize_word(word)):
            if RESERVED_CHARACTERS.isdisjoint(token):
                token_counts[token if index and not token[0].isalnum() else WORD_START + token] += count
    return token_counts


def _select_alphabet(word_counts: Mapping[str, int], max_size: int) -> list[str]:
    """Return the most frequent characters. A web crawl has thousands of rare ones, which are cheaper as bytes."""
    words_by_count = defaultdict(list)
    for word, count in word_counts.items():
        words_by_count[count].append(word)
    character_counts: Counter[str] = Counter()
    for word_count, words in words_by_count.items():
        character_counts.update({character: count * word_count for character, count in Counter("".join(words)).items()})
    min_count = _MIN_CHARACTER_FREQUENCY * character_counts.total()
    frequent = character_counts.most_common(max_size)
    return [character for character, count in frequent if count > min_count and character not in RESERVED_CHARACTERS]


def _select_training_words(word_counts: Counter[str], alphabet: Sequence[str], size: int) -> dict[str, int]:
    """Return the most frequent words within `alphabet`, plus each character that they do not cover."""
    characters = frozenset(alphabet)
    frequent = word_counts.most_common(_TRAINING_WORDS_PER_PIECE * size)
    selected = {word: count for word, count in frequent if len(word) <= MAX_WORD_LENGTH and characters.issuperset(word)}
    return selected | dict.fromkeys(sorted(characters.difference(*selected)), 1)


def _load_external_vocabulary(
    model_path: Path | None, dictionary_path: Path | None, units: str, tags: Sequence[str]
) -> Vocabulary:
    """The external symbols keep their ids, and the reserved symbols are appended."""
    if units == "subword" and model_path is None:
        raise UserError(f"{dictionary_path} does not define a subword segmentation. Pass its SentencePiece model too.")
    if units != "subword" and model_path is not None:
        raise UserError(f"{model_path} is a subword model. Omit it, or omit --units {units}.")
    model = _read_external_model(model_path) if model_path else None
    pieces = model.get_pieces() if model else []
    symbols = read_dictionary(dictionary_path)[len(SPECIAL_TOKENS) :] if dictionary_path else pieces
    if not symbols:
        raise UserError(f"{dictionary_path or model_path} has no symbols. Check the path.")
    if model and {piece for piece in pieces if piece.startswith(WORD_START)}.isdisjoint(symbols):
        raise UserError(
            f"{dictionary_path} contains no word-initial piece of {model_path}. Pass the dictionary of that model."
        )
    if units == "word" and not any(symbol.startswith(WORD_START) for symbol in symbols):
        symbols = [WORD_START + symbol for symbol in symbols]
    # No text encodes to a symbol with white space or the factor separator, and dictionary files cannot store one.
    symbols = [f"<unused{i}>" if re.search("[\\s\uffe8]", symbol) else symbol for i, symbol in enumerate(symbols)]
    symbols_with_reserved = [*SPECIAL_TOKENS, *symbols, *PLACEHOLDER_TOKENS, JOINER_TOKEN, *tags]
    if units != "word":
        symbols_with_reserved += [WORD_START, *select_fallback_bytes(set(symbols).intersection(pieces or symbols))]
    return Vocabulary(list(dict.fromkeys(symbols_with_reserved)), units, model)


def _read_external_model(path: Path) -> SubwordModel:
    model = SubwordModel.read(path)
    has_dummy_prefix = "".join(model.split("a")).startswith(WORD_START)
    if not has_dummy_prefix or any(WORD_START in piece.lstrip(WORD_START) for piece in model.get_pieces()):
        raise UserError(
            f"{path} does not segment text word by word. Train it with SentencePiece's defaults for "
            "--split_by_whitespace, --add_dummy_prefix and --treat_whitespace_as_suffix."
        )
    return model


def _lowercase_word_counts(word_counts: Mapping[str, int]) -> Counter[str]:
    """Return `word_counts` with letter case removed as the factor encoder removes it."""
    lowercased: Counter[str] = Counter()
    for word, count in word_counts.items():
        if word != word.lower():
            word = "".join(split_case(token)[0] for token in tokenize_word(word))
        lowercased[word] += count
    return lowercased


def _learn_inventory(counts: TextCounts, tagger: Tagger, settings: PipelineSettings) -> FactorInventory:
    """Collect the features in the sample, every bundle of them that `tagger` can produce, and the frequent lemmas."""
    sample_counts = _count_analyses(counts.sample, tagger)
    state_features = [get_state_features(state, settings.factors) for state in tagger.states]
    seen_features = {feature for _, state in sample_counts for feature in state_features[state]}
    seen_features |= {CASE_FEATURES[split_case(token)[1]] for token, _ in sample_counts}
    names = sorted(seen_features - {""})
    indices = {name: index for index, name in enumerate(names)}
    bundles = {build_bundle([*features, case], indices) for features in [[], *state_features] for case in CASE_FEATURES}
    lemmas = []
    if settings.factors == "morphology":
        lemmas = _select_lemmas(counts.word_counts, sample_counts, tagger, settings.lemma_threshold)
    return FactorInventory(names, sorted(bundles), lemmas)


def _count_analyses(sentences: Sequence[str], tagger: Tagger) -> Counter[tuple[str, int]]:
    analyses, indices = TaggedTokens.from_sentences(sentences, tagger).get_unique_analyses()
    counts: Counter[tuple[str, int]] = Counter()
    for analysis, count in zip(analyses[1:], np.bincount(indices, minlength=1)[1:].tolist(), strict=True):
        counts[analysis] += count
    return counts


def _select_lemmas(
    word_counts: Counter[str], sample_counts: Counter[tuple[str, int]], tagger: Tagger, min_count: int
) -> list[str]:
    """Distribute each token's corpus count over its analyses in the sample. Other tokens are tagged in isolation."""
    token_counts: Counter[str] = Counter()
    for word, count in word_counts.most_common(4 * _MAX_LEMMAS):
        for token in tokenize_word(word):
            token_counts[token] += count
    sampled = {token for token, _ in sample_counts}
    unsampled = [token for token, count in token_counts.items() if count * 2 >= min_count and token not in sampled]
    analysis_counts = sample_counts + _count_analyses(unsampled, tagger)
    totals: Counter[str] = Counter()
    for (token, _), count in analysis_counts.items():
        totals[token] += count
    lemma_counts: dict[str, float] = defaultdict(float)
    for (token, state), count in analysis_counts.items():
        lemma = lemmatize_token(tagger, token, state)
        if lemma and " " not in lemma and RESERVED_CHARACTERS.isdisjoint(lemma):
            lemma_counts[lemma] += token_counts[token] * count / totals[token]
    frequent = [lemma for lemma, count in lemma_counts.items() if count >= min_count]
    return sorted(frequent, key=lambda lemma: (-lemma_counts[lemma], lemma))[:_MAX_LEMMAS]
