"""Phonetic matching of words across scripts, for names and loanwords.

Words are indexed by a phonetic key, the sequence of their consonant classes. Words whose key is within one edit of
the query word's are scored by a weighted edit distance over phonemes, expressed as log-odds against chance.
"""

from collections.abc import Mapping
from functools import cache
from itertools import groupby, product
from pathlib import Path

import numpy as np

from fairseq_indic.ragged import expand_ranges
from fairseq_indic.retrieval.index_format import open_array, save_arrays
from fairseq_indic.retrieval.pronunciation import pronounce_initialism, pronounce_words
from fairseq_indic.text.terms import fold_spelling

MAX_PHONEMES = 28  # longer pronunciations are truncated
MAX_CANDIDATES = 2500  # scored for one query word

AMBIGUOUS_PHONEMES = {
    **{"C": "ck", "G": "gj", "I": "iEa"},  # English ch, g before e or i, and the i of "line"
    **{"K": "kgh", "Z": "csjS", "X": "TD", "Q": "td", "P": "pbf"},  # Tamil and Malayalam do not mark voicing
    **{"B": "bv", "J": "jy", "M": "mN"},  # Bengali and Odia letters, and the southern anusvara
    **{"A": "aeiu", "W": "vuoO", "Y": "yieE", "F": "ha", "?": "@aeiu"},  # Urdu
}
_VOWELS = "aeiouEO@"
_CONSONANT_MATCH_SCORE, _VOWEL_MATCH_SCORE, _VOWEL_MISMATCH_SCORE, _MISMATCH_SCORE = 2.0, 0.9, -0.8, -4.5
_SIMILAR_PHONEME_PAIRS = {  # by substitution score
    1.7: "tT dD nN",
    1.2: "jz mN sS",
    0.5: "@a sz pf hH cS bv oO eE",
    0.2: "@e @u @o ae aE ao aO ei iy uv Ei",
    -0.3: "@i ou uO ey Dr zS",
    -1.2: "kg Td tD TD td pb sj cs cj jS mn ov Ov vf Ey",
}
_PHONEMES_BY_GAP_SCORE = {0.0: "?", -0.15: "@", -0.8: "HyF", -1.2: "aeiouEOAIJ", -1.7: "WYv", -2.2: "hNM", -3.0: "r"}
_DEFAULT_GAP_SCORE = -4.0
_SUFFIX_GAP_SCALE = 0.2  # multiplies the gap score of a phoneme after the stem
_MAX_ACCUMULATE_CANDIDATES = 150  # `accumulate` makes fewer calls than a loop, but is not vectorized
_ROUNDING_MARGIN = 1e-3
_AMBIGUITY_PENALTY = 0.12  # for each additional pronunciation of a letter

_CONSONANT_CLASSES = ("kgK", "cjzsSCGZ", "tdTDXQ", "pfbPB", "mnNM", "r", "l")
_CLASS_IDS = np.zeros(128, np.uint8)  # by ASCII code; 0 is no class
for _class_id, _phonemes in enumerate(_CONSONANT_CLASSES, 1):
    _CLASS_IDS[list(_phonemes.encode())] = _class_id
_KEY_LENGTH = 10  # octal digits
_DIGITS = "1234567"


def encode_pronunciations(pronunciations: list[str]) -> np.ndarray:
    """Return zero-padded ASCII codes, [word, MAX_PHONEMES]."""
    return np.array(pronunciations, f"S{MAX_PHONEMES}").view(np.uint8).reshape(-1, MAX_PHONEMES)


def compute_phonetic_similarity(
    phonemes: str, stem_length: int, candidates: np.ndarray, candidate_stem_lengths: np.ndarray
) -> np.ndarray:
    """Return the score of the best global alignment of `phonemes` with each candidate.

    Args:
        phonemes: The query word's pronunciation.
        stem_length: The number of `phonemes` in its stem. Gaps after the stem cost less.
        candidates: The output of `encode_pronunciations`.
        candidate_stem_lengths: The stem length of each candidate.
    """
    substitution_scores, gap_scores = _build_score_tables()
    max_length = np.count_nonzero(candidates.any(axis=0))
    codes = np.ascontiguousarray(candidates[:, :max_length].T, np.intp)  # [position, candidate]
    is_stem = np.arange(max_length)[:, None] < candidate_stem_lengths
    candidate_gaps = gap_scores[codes] * np.where(is_stem, np.float32(1), np.float32(_SUFFIX_GAP_SCALE))
    # scores[j] aligns the phonemes so far with a candidate's first j, minus the gap scores of those j.
    # A gap in the query then adds 0, so that step of the recurrence is a cumulative maximum.
    scores = np.zeros((max_length + 1, len(candidates)), np.float32)
    for position, code in enumerate(phonemes[:MAX_PHONEMES].encode()):
        diagonal = scores[:-1] + substitution_scores[code].take(codes) - candidate_gaps
        scores += gap_scores[code] * (1 if position < stem_length else _SUFFIX_GAP_SCALE)
        np.maximum(scores[1:], diagonal, out=scores[1:])
        if len(candidates) <= _MAX_ACCUMULATE_CANDIDATES:
            np.maximum.accumulate(scores, out=scores)
            continue
        for column in range(max_length):
            np.maximum(scores[column + 1], scores[column], out=scores[column + 1])
    return np.asarray(scores[-1] + candidate_gaps.sum(axis=0))


def _compute_max_score(phonemes: str) -> float:
    """Return an upper bound on the similarity of `phonemes` to any word."""
    return float(_build_score_tables()[0][list(phonemes[:MAX_PHONEMES].encode())].max(axis=1).sum()) + _ROUNDING_MARGIN


def _compute_score_bounds(phonemes: str, candidates: np.ndarray) -> np.ndarray:
    """Return an upper bound on each candidate's similarity, in which each of its phonemes takes its best match."""
    substitution_scores, gap_scores = _build_score_tables()
    best_matches = substitution_scores[list(phonemes[:MAX_PHONEMES].encode())].max(axis=0, initial=-np.inf)
    best_scores = np.maximum(best_matches, gap_scores * np.float32(_SUFFIX_GAP_SCALE))
    return np.asarray(np.einsum("ij->i", best_scores.take(candidates)) + _ROUNDING_MARGIN)


@cache
def _build_score_tables() -> tuple[np.ndarray, np.ndarray]:
    """Return the substitution scores, [128, 128], and the gap scores, [128], by ASCII code."""
    pair_scores = {frozenset(pair): score for score, pairs in _SIMILAR_PHONEME_PAIRS.items() for pair in pairs.split()}

    def score_unambiguous_pair(first: str, second: str) -> float:
        if first == second:
            return _VOWEL_MATCH_SCORE if first in _VOWELS + "H" else _CONSONANT_MATCH_SCORE
        default = _VOWEL_MISMATCH_SCORE if {first, second} <= set(_VOWELS) else _MISMATCH_SCORE
        return pair_scores.get(frozenset((first, second)), default)

    substitution_scores = np.full((128, 128), -100, np.float32)
    for first, second in product([*_VOWELS, *"kgcjzsSTDtdnNmpfbyrlvhH", *AMBIGUOUS_PHONEMES], repeat=2):
        pairs = list(product(AMBIGUOUS_PHONEMES.get(first, first), AMBIGUOUS_PHONEMES.get(second, second)))
        score = max(score_unambiguous_pair(*pair) for pair in pairs) - _AMBIGUITY_PENALTY * min(len(pairs) - 1, 4)
        substitution_scores[ord(first), ord(second)] = min(score, 0) if "?" in (first, second) else score
    gap_scores = np.full(128, _DEFAULT_GAP_SCORE, np.float32)
    for score, phonemes in _PHONEMES_BY_GAP_SCORE.items():
        gap_scores[list(phonemes.encode())] = score
    gap_scores[0] = 0  # padding
    return substitution_scores, gap_scores


def write_phonetic_index(directory: Path, word_terms: Mapping[str, tuple[str, int]]) -> None:
    """Write the files of a `PhoneticIndex`. `word_terms` maps each word of the documents to its stem and term id."""
    folded_terms = {fold_spelling(word): term for word, term in word_terms.items() if word[0].isalpha()}
    initialisms = {phonemes: term[1] for word, term in word_terms.items() if (phonemes := pronounce_initialism(word))}
    word_codes = encode_pronunciations([*pronounce_words(folded_terms), *initialisms])
    stem_codes = encode_pronunciations([*pronounce_words(stem for stem, _ in folded_terms.values()), *initialisms])
    term_ids = [*(term_id for _, term_id in folded_terms.values()), *initialisms.values()]
    script_blocks = [*map(_get_script_block, folded_terms), *[0] * len(initialisms)]
    # Each word is indexed under its own key and under its stem's. An entry is key << 32 | row.
    rows = np.flatnonzero(word_codes[:, 0])
    entries = np.unique(
        np.concatenate([compute_phonetic_keys(codes[rows]) << 32 | rows for codes in (word_codes, stem_codes)])
    )
    save_arrays(
        directory,
        sounds=word_codes,
        stem_lengths=np.count_nonzero(stem_codes, axis=1).astype(np.uint8),
        terms=np.array(term_ids, np.int32),
        scripts=np.array(script_blocks, np.uint16),
        keys=(entries >> 32).astype(np.int32),
        rows=(entries & 0xFFFFFFFF).astype(np.int32),
    )


def _get_script_block(folded_word: str) -> int:
    """Return the first character's block of 128 code points, which identifies a supported script. Latin is 0."""
    return ord(folded_word[0]) >> 7 if folded_word else 0


def compute_phonetic_keys(codes: np.ndarray) -> np.ndarray:
    """Return each row's phonetic key: its consonant classes as left-aligned octal digits, with repeats collapsed."""
    keys, previous_class_ids = np.zeros(len(codes), np.int64), np.zeros(len(codes), np.uint8)
    shifts = np.full(len(codes), 3 * _KEY_LENGTH)
    for column in range(MAX_PHONEMES):
        class_ids = _CLASS_IDS[codes[:, column]]
        rows = np.flatnonzero((class_ids > 0) & (class_ids != previous_class_ids) & (shifts > 0))
        shifts[rows] -= 3
        keys[rows] |= class_ids[rows].astype(np.int64) << shifts[rows]
        previous_class_ids[rows] = class_ids[rows]
    return keys


def compute_phonetic_key(phonemes: str) -> str:
    """`compute_phonetic_keys` for one word, as a string of digits without padding."""
    class_ids = _CLASS_IDS[list(phonemes[:MAX_PHONEMES].encode())]
    return _collapse_repeats("".join(str(class_id) for class_id in class_ids if class_id))


def _collapse_repeats(key: str) -> str:
    return "".join([digit for digit, _ in groupby(key)])[:_KEY_LENGTH]


def _find_neighbor_keys(key: str) -> set[str]:
    """Return every key within one insertion, deletion or substitution of `key`, which has no repeated digit."""
    neighbors = {key}
    for index in range(len(key) + 1):
        head = key[:index]
        for tail in (key[index:], key[index + 1 :]):
            neighbors.add(_collapse_repeats(head + tail))
            neighbors.update(
                (head + digit + tail)[:_KEY_LENGTH] for digit in _DIGITS if digit not in head[-1:] + tail[:1]
            )
    return neighbors


class PhoneticIndex:
    """The pronunciations of the words of a collection, indexed by phonetic key."""

    def __init__(self, directory: Path) -> None:
        self._codes, self._stem_lengths, self._term_ids, self._script_blocks, self._keys, self._rows = (
            open_array(directory, name) for name in ("sounds", "stem_lengths", "terms", "scripts", "keys", "rows")
        )

    def __len__(self) -> int:
        return len(self._term_ids)

    def find_matches(
        self, word: str, stem: str, include_same_script: bool, max_count: int, min_score: float = -np.inf
    ) -> dict[int, float]:
        """Return the log-odds, by term id, of the terms most similar in pronunciation to `word`.

        Args:
            word: The query word.
            stem: Its stem.
            include_same_script: Whether words in the script of `word` are candidates.
            max_count: The number of matches for each pronunciation of `word`. An initialism has two.
            min_score: Candidates that cannot reach this score are not aligned, and may be omitted.
        """
        folded_word = fold_spelling(word)
        pronunciations = [tuple(pronounce_words([folded_word, stem]))]
        if letter_names := pronounce_initialism(word):
            pronunciations.append((letter_names, letter_names))
        matches: dict[int, float] = {}
        for phonemes, stem_phonemes in pronunciations:
            if _compute_max_score(phonemes) < min_score:
                continue
            rows = self._find_candidate_rows({compute_phonetic_key(phonemes), compute_phonetic_key(stem_phonemes)})
            if not include_same_script:
                rows = rows[self._script_blocks[rows] != _get_script_block(folded_word)]
            codes = self._codes.take(rows, axis=0)
            is_viable = _compute_score_bounds(phonemes, codes) >= min_score
            if not is_viable.any():
                continue
            rows, codes = rows[is_viable], codes[is_viable]
            stem_lengths = self._stem_lengths[rows]
            scores = compute_phonetic_similarity(phonemes, len(stem_phonemes), codes, stem_lengths)
            for index in np.argsort(-scores, kind="stable")[:max_count]:
                term_id = int(self._term_ids[rows[index]])
                matches[term_id] = max(matches.get(term_id, -np.inf), float(scores[index]))
        return matches

    def _find_candidate_rows(self, keys: set[str]) -> np.ndarray:
        """Return the rows under `keys`, plus up to MAX_CANDIDATES under neighbouring keys, most selective key first."""
        neighbor_keys = sorted(set().union(*map(_find_neighbor_keys, keys)) - keys)
        query_keys = np.array([int(key.ljust(_KEY_LENGTH, "0"), 8) for key in [*keys, *neighbor_keys]], np.int32)
        starts = self._keys.searchsorted(query_keys)
        sizes = self._keys.searchsorted(query_keys, "right") - starts
        order = np.concatenate([np.arange(len(keys)), len(keys) + np.argsort(sizes[len(keys) :], kind="stable")])
        order = order[: max(len(keys), int(sizes[order].cumsum().searchsorted(MAX_CANDIDATES, "right")))]
        return np.asarray(self._rows[np.sort(expand_ranges(starts[order], sizes[order])[1])])
