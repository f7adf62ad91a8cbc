"""Transliteration of words, and of texts, in which the neighbouring words decide between spellings."""

from collections.abc import Iterable, Sequence
from functools import cache

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import split_into_blocks
from fairseq_indic.languages import find_language
from fairseq_indic.text.spans import find_spans
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH
from fairseq_indic.transliteration.alphabets import LATIN, WritingSystem, compile_word_pattern
from fairseq_indic.transliteration.context import select_spellings
from fairseq_indic.transliteration.model import find_model_language, load_frequencies
from fairseq_indic.transliteration.spelling import Candidate, Speller, build_speller, rank_candidates

__all__ = ["Candidate", "Transliterator", "can_transliterate", "load_transliterator", "transliterate"]

_CACHE_CAPACITY = 50_000  # words
_BLOCK_CHARACTERS = 200_000
_LATIN_PUNCTUATION = str.maketrans("।॥۔᱾؟،؛", "....?,;")


class Transliterator:
    """Writes the words of one script in another. Thread-safe.

    Args:
        source: The input's language and script. Text in other scripts is copied.
        target: The output's language and script.
        speller: Generates the spellings of words in `source`.
    """

    def __init__(self, source: WritingSystem, target: WritingSystem, speller: Speller) -> None:
        self.source, self.target, self.speller = source, target, speller
        self._word_pattern = compile_word_pattern(source.script)
        self._cache: dict[str, list[Candidate]] = {}

    def generate_candidates(self, words: Sequence[str]) -> list[list[Candidate]]:
        """Return between one and eight spellings of each of `words`, best first. A batch is much faster than a loop."""
        results = {word: self._cache.get(word, []) for word in words}
        plain_words = []
        for word in [word for word, candidates in results.items() if not candidates]:
            if not self._word_pattern.fullmatch(word):
                results[word] = [Candidate(self.transliterate([word])[0], 0.0)]
            elif len(word) > MAX_WORD_LENGTH:
                results[word] = [Candidate(word, 0.0)]
            else:
                plain_words.append(word)
        if plain_words:
            if len(self._cache) > _CACHE_CAPACITY:
                self._cache = {}
            for word, scores in zip(plain_words, self.speller(plain_words), strict=True):
                scores.pop("", None)
                results[word] = self._cache[word] = rank_candidates(scores or {word: 0})
        return [results[word] for word in words]

    def transliterate_words(self, words: Sequence[str]) -> list[str]:
        """Return the best spelling of each of `words`. Latin output is in lower case."""
        return [candidates[0].text for candidates in self.generate_candidates(words)]

    def transliterate(self, texts: Iterable[str]) -> list[str]:
        """Transliterate the words of `texts`, and copy the rest: layout, punctuation, numbers, addresses and tags."""
        if isinstance(texts, str):
            raise UserError("`texts` must be a list of texts, but is one string. Call transliterate([text], ...).")
        return [text for block in split_into_blocks(texts, _BLOCK_CHARACTERS) for text in self._convert_block(block)]

    def _convert_block(self, texts: list[str]) -> list[str]:
        documents = [list(map(self._split_line, text.split("\n"))) for text in texts]
        lines = [parts for document in documents for parts in document]
        line_words = [_get_words(parts) for parts in lines]
        words = list({word: None for line in line_words for word in line})
        candidates = dict(zip(words, self.generate_candidates(words), strict=True))
        if self.source.script == LATIN and self.source.language != "en":
            spellings = select_spellings(line_words, candidates, load_frequencies(find_model_language(*self.target)))
        else:
            spellings = [[candidates[word][0].text for word in line] for line in line_words]
        for parts, line in zip(lines, spellings, strict=True):
            parts[1::2] = line
        texts = ["\n".join(map("".join, document)) for document in documents]
        return [text.translate(_LATIN_PUNCTUATION) for text in texts] if self.target.script == LATIN else texts

    def _split_line(self, line: str) -> list[str]:
        """Return the parts of `line`: words at the odd indices, and the text around them at the even ones."""
        parts, position = [""], 0
        for start, end in [*(span[:2] for span in find_spans(line)), (len(line), len(line))]:
            first, *rest = self._word_pattern.split(line[position:start])
            parts[-1] += first
            parts += rest
            parts[-1] += line[start:end]
            position = end
        return parts


def _get_words(parts: list[str]) -> list[str]:
    """Return the words of a split line. In a line of capitals, they are lower-cased: they are not all initialisms."""
    words = parts[1::2]
    return [word.lower() for word in words] if len(words) > 2 and "".join(words).isupper() else words


def can_transliterate(source: str, target: str) -> bool:
    """Return whether `load_transliterator` supports the two language names."""
    return build_speller(WritingSystem.parse(source), WritingSystem.parse(target)) is not None


@cache
def load_transliterator(source: str, target: str) -> Transliterator:
    """Return the shared transliterator between two languages, each with an optional script, as for `transliterate`."""
    systems = WritingSystem.parse(source), WritingSystem.parse(target)
    if speller := build_speller(*systems):
        return Transliterator(*systems, speller)
    for name, system in zip((source, target), systems, strict=True):
        if system.script != LATIN and not find_model_language(*system):
            script = f"the script {system.script}" if system.script else f"{find_language(name).name}'s script"
            raise UserError(f"Cannot transliterate {name}: there is no model for {script}.")
    raise UserError(
        f"{source} and {target} have the same script, {systems[0].script}. "
        "Name another script on one side, as in -s hi-Latn -t hi."
    )


def transliterate(texts: Iterable[str], source: str, target: str) -> list[str]:
    """Write `texts` in another script, keeping their layout, punctuation, numbers, addresses and tags.

    Args:
        texts: Words, sentences or whole documents.
        source: A language with an optional script: `hi`, `hi-Latn` for romanized Hindi, or `en` for English spelling.
        target: Likewise, in another script.

    Returns:
        One text for each of `texts`.
    """
    return load_transliterator(source, target).transliterate(texts)
