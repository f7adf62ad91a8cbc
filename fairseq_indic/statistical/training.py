"""Training the statistical translator: align, extract phrases, estimate the models, and tune the output length."""

__lazy_modules__ = ["fairseq_indic.alignment.aligner", "sacrebleu.metrics"]

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from sacrebleu.metrics import CHRF

from fairseq_indic.alignment.aligner import Alignment, train_aligner
from fairseq_indic.alignment.tokenized_text import TokenizedText, tokenize_pairs
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import LEXICON_DIRECTORY
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.ragged import select_evenly_spaced
from fairseq_indic.statistical.models import (
    LEXICALIZED_TAGS,
    MAX_PHRASE_LENGTH,
    BigramModel,
    DistortionModel,
    PhraseTable,
    compute_distortion_tags,
)
from fairseq_indic.statistical.tokenization import Detokenizer
from fairseq_indic.statistical.translator import MAX_SEARCH_TOKENS, BayesTranslator, FeatureWeights
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.tokenization import tokenize

logger = logging.getLogger(__name__)

MAX_TUNING_WORDS = 2500


def train_bayes(
    sources: Sequence[str],
    targets: Sequence[str],
    valid_sources: Sequence[str],
    valid_targets: Sequence[str],
    source_language: str,
    model_directory: Path,
) -> None:
    """Train the translator, and write MODEL/bayes and MODEL/lexicon.

    Args:
        sources: Raw training sentences.
        targets: Their translations.
        valid_sources: Raw validation sentences, for tuning. May be empty.
        valid_targets: Their translations.
        source_language: Selects the shipped tagger. If there is none, P(pos | t) is omitted.
        model_directory: The MODEL directory.
    """
    translator, lexicon = estimate_translator(sources, targets, Tagger.shipped(source_language))
    translator = tune_phrase_reward(translator, valid_sources, valid_targets)
    lexicon.save(model_directory / LEXICON_DIRECTORY)
    translator.save(model_directory)


def estimate_translator(
    sources: Sequence[str], targets: Sequence[str], tagger: Tagger | None
) -> tuple[BayesTranslator, Lexicon]:
    """Return an untuned translator and a lexicon, from one alignment of the raw `sources` and `targets`."""
    source, target = tokenize_pairs(sources, targets, tagger)
    sentences = source.sentences
    _, alignment = train_aligner(sentences, target.sentences, source.tags)
    lexicon = Lexicon.from_links(source, target, alignment.intersect_links())

    counts = np.bincount(sentences.tokens, minlength=len(source.vocabulary))
    order = np.argsort(-counts, kind="stable")  # the translator's source ids are frequency ranks
    indices, phrases = _extract_phrases(alignment, target.word_mask)
    words = np.argsort(order)[sentences.tokens[indices]]
    pos = np.zeros(len(indices), np.int64) if source.tags is None else source.tags[indices]
    pos_count = len({state.upos for state in tagger.states}) if tagger else 1

    # Placeholders are always copied, so they stay out of the phrase table.
    mask = ~np.isin(sentences.tokens[indices], _find_placeholder_ids(source))
    mask &= ~np.isin(phrases, _find_placeholder_ids(target)).any(1)
    if not mask.any():
        raise UserError("No word of the corpus could be aligned. Train on more sentence pairs.")

    rows, tags = sentences.get_row_indices()[indices], compute_distortion_tags(words, pos)
    positions, lengths = indices - sentences.offsets[rows], sentences.sizes[rows]
    final_tokens = sentences.tokens[sentences.offsets[1:][sentences.sizes > 0] - 1]
    return BayesTranslator(
        source_words=[source.vocabulary[word] for word in order.tolist()],
        has_final_punctuation=bool(source.word_mask[final_tokens].mean() < 0.5),
        detokenizer=Detokenizer.learn(target),
        tagger=tagger,
        weights=FeatureWeights(),
        phrase_table=PhraseTable.learn(words[mask], pos[mask], phrases[mask], counts[order], pos_count),
        language_model=BigramModel.learn(target.sentences, len(target.vocabulary)),
        distortion_model=DistortionModel.learn(rows, positions, lengths, tags, LEXICALIZED_TAGS + pos_count),
    ), lexicon


def _extract_phrases(alignment: Alignment, target_word_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the aligned source tokens in target order, and their phrases of target ids padded with -1.

    A phrase is a one-to-one link, extended over adjacent target words whose forward link has the same source token.
    """
    source, target = alignment.source, alignment.target
    sources, starts = alignment.intersect_links(threshold=0.2)
    forward_sources = source.offsets[target.get_row_indices()] + alignment.forward_positions
    forward_sources = np.where(alignment.forward_posteriors > 0.05, forward_sources, -1)
    forward_sources[starts] = forward_sources[~target_word_mask[target.tokens]] = -1
    forward_sources = np.append(forward_sources, -1)  # a sentinel for both ends
    ends = starts + 1
    for _ in range(MAX_PHRASE_LENGTH - 1):
        ends += (forward_sources[ends] == sources) & (ends - starts < MAX_PHRASE_LENGTH)
        starts = starts - ((forward_sources[starts - 1] == sources) & (ends - starts < MAX_PHRASE_LENGTH))
    indices = starts[:, None] + np.arange(MAX_PHRASE_LENGTH)
    return sources, np.where(indices < ends[:, None], target.tokens.take(indices, mode="clip"), -1)


def _find_placeholder_ids(text: TokenizedText) -> list[int]:
    return [word_id for word_id, word in enumerate(text.vocabulary) if word[0] in PLACEHOLDERS]


def tune_phrase_reward(translator: BayesTranslator, sources: Sequence[str], targets: Sequence[str]) -> BayesTranslator:
    """Hill-climb `phrase_reward`, and so the output length, for chrF++ on a sample of `sources` and `targets`."""
    max_tokens = MAX_SEARCH_TOKENS // 2
    pairs = [pair for pair in zip(sources, targets, strict=True) if 0 < len(tokenize(pair[0])) <= max_tokens]
    if not pairs:
        return translator
    word_count = sum(len(source.split()) for source, _ in pairs)
    indices = select_evenly_spaced(len(pairs), max(1, len(pairs) * MAX_TUNING_WORDS // word_count)).tolist()
    chrf = CHRF(word_order=2, references=[normalize_lines(pairs[index][1] for index in indices)])

    def replace_reward(reward: float) -> BayesTranslator:
        return replace(translator, weights=replace(translator.weights, phrase_reward=reward))

    @cache
    def compute_chrf(reward: float) -> float:
        n_best_lists = replace_reward(reward).translate([pairs[index][0] for index in indices])
        return chrf.corpus_score([n_best[0][0] for n_best in n_best_lists], None).score

    reward = translator.weights.phrase_reward
    for step in (2, -2):
        while compute_chrf(reward + step) > compute_chrf(reward) + 0.05:
            reward += step
    logger.info("chrF++ is %.1f on %d validation pairs.", compute_chrf(reward), len(indices))
    return replace_reward(reward)
