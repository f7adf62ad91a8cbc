"""A bounded cache for functions that are computed once per word type."""

from collections.abc import Callable, Iterable

DEFAULT_CACHE_CAPACITY = 300_000
MAX_WORD_LENGTH = 100  # characters; a longer string is not a word in any language


class WordCache[Result](dict[str, Result]):
    """`cache[word]` is `function(word)`, memoized for up to `capacity` words.

    A hit runs no Python code, so `map(cache.__getitem__, words)` is as fast as a dictionary. A full cache is cleared:
    frequent words return within a few sentences.
    """

    def __init__(self, function: Callable[[str], Result], capacity: int = DEFAULT_CACHE_CAPACITY) -> None:
        self._function = function
        self._capacity = capacity

    def __missing__(self, word: str) -> Result:
        result = self._function(word)
        if len(word) <= MAX_WORD_LENGTH:
            if len(self) >= self._capacity:
                self.clear()
            self[word] = result
        return result

    def update_cache(self, results: dict[str, Result], retained_words: Iterable[str]) -> None:
        """Insert precomputed `results`. If they exceed the capacity, evict all other entries but `retained_words`."""
        if len(self) + len(results) >= self._capacity:
            results = {word: self[word] for word in retained_words if word in self} | results
            self.clear()
        self.update(results)
