"""Omissions: finding the content words and clauses that a translation dropped, and restoring them."""

from collections.abc import Collection, Container, Iterable

from fairseq_indic.text.negation import get_negation_detector, is_verb
from fairseq_indic.text.number_words import fold_tokens, get_number_grammar
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.verification.names import NameHandler
from fairseq_indic.translation.verification.rewriting import RewrittenPart
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary
from fairseq_indic.translation.verification.word_editing import WordPlacer

_MIN_LINK_RATE = 0.7  # of a word's occurrences. A translation may well omit a word that its corpus aligns less often
_MIN_USUAL_LINKS, _MIN_USUAL_SHARE = 2, 0.4  # of the most frequent translation, for the word to be required
_MAX_RESTORED_COUNT, _MAX_RESTORED_SHARE = 2, 0.25  # of a sentence's words, for its repair to need no warning
# Politeness, question words, auxiliaries and light verbs, which a translation can express in other ways.
_OPTIONAL_WORDS = {
    "en": """please kindly hey hi hello ok okay just what which how when where who can could will would should do does
        did have has had get give let like look want need know tell show set make go going up out now some any all""",
    "hi": """कृपया ज़रा जरा अरे हे जी क्या कौन कैसा कैसे कैसी कब कितना कितने कितनी कोई कुछ सभी अभी बारे सकते सकता सकती
        चाहता चाहती चाहिए बताओ बताएं दिखाओ दो दें करो करें सेट""",
}


class OmissionChecker:
    """Compares the content words of one direction's sentences through the lexicon. Thread-safe.

    In the source words that it receives, a masked word is "".

    Args:
        vocabulary: The model's lexicon.
        names: Names and unseen words are left to it.
        placer: Positions the restored words.
        source_language: The source language code.
        target_language: The target language code.
    """

    def __init__(
        self,
        vocabulary: LexiconVocabulary,
        names: NameHandler,
        placer: WordPlacer,
        source_language: str,
        target_language: str,
    ) -> None:
        self._target_language = target_language
        self._vocabulary, self._names, self._placer = vocabulary, names, placer
        optional_words = _OPTIONAL_WORDS.get(source_language, "").split()
        self._function_words = get_stop_words(source_language, warn=False).union(optional_words)
        self._optional_targets = _OPTIONAL_WORDS.get(target_language, "").split()
        self._negation = get_negation_detector(source_language)
        self._number_words = get_number_grammar(source_language).first_tokens
        self._required_links = WordCache(self._find_required_links)

    def find_omissions(self, words: list[str], target_words: list[str]) -> list[int]:
        """Return the indices of the source `words` that `target_words` neither translate nor paraphrase."""
        get_links = self._required_links.__getitem__
        if not any(map(set(target_words).isdisjoint, filter(None, map(get_links, words)))):
            return []
        target_keys = self._vocabulary.find_target_keys(target_words)
        missing = [i for i, links in enumerate(map(get_links, words)) if links and target_keys.isdisjoint(links)]
        if not missing:
            return []
        # A real word that no source word accounts for may be a synonym. Each masked word accounts for one.
        unexplained = target_keys.difference(
            self._placer.function_words, self._optional_targets, *map(self._vocabulary.probabilities.__getitem__, words)
        )
        masked_count = words.count("")
        invented_count = sum([key not in self._vocabulary.target_counts for key in unexplained])
        return missing if len(missing) > len(unexplained) - max(masked_count, invented_count) else []

    def is_clause_omitted(self, clauses: Iterable[RewrittenPart], omissions: Collection[int]) -> bool:
        """Return whether the source word indices `omissions` are most of the content of one of `clauses`."""
        stop = 0
        for clause in clauses:
            start, stop = stop, stop + len(words := clause.source.split())
            omitted_count = sum(start <= index < stop for index in omissions)
            if omitted_count and 2 * omitted_count >= sum(bool(self._required_links[word]) for word in words):
                return True
        return False

    def restore_words(self, words: list[str], hypothesis: Hypothesis, restored_count: int) -> Hypothesis:
        """Insert the usual translation of each omitted source word, and add the warning "omission" if doubt remains.

        Args:
            words: The white-space-delimited words of the source.
            hypothesis: Their translation.
            restored_count: The number of unfamiliar common words that were already put back.
        """
        omissions = self.find_omissions(words, hypothesis.text.split())
        translations = {index: next(iter(self._required_links[words[index]])) for index in omissions}
        # A verb would need an inflection and a clause of its own.
        missing = {index: word for index, word in translations.items() if not is_verb(word, self._target_language)}
        if missing:
            protected: Container[str] = self._vocabulary.target_counts
            # The spelling of a name would pass for an invented word.
            if "" in words or any(map(self._names.familiarities.__getitem__, words)):
                protected = self._vocabulary.find_target_keys(hypothesis.text.split())
            hypothesis = self._placer.place_words(words, hypothesis, missing, protected)
        count = restored_count + len(omissions)
        if len(missing) < len(omissions) or count > min(_MAX_RESTORED_COUNT, _MAX_RESTORED_SHARE * len(words)):
            return hypothesis._replace(warnings=(*hypothesis.warnings, "omission"))
        return hypothesis

    def _find_required_links(self, text: str) -> dict[str, int]:
        """Return the link counts of a white-space-delimited word if a translation must have one of them."""
        if len(keys := self._vocabulary.keys[text]) != 1 or (key := keys[0]) in self._function_words:
            return {}
        count, links = self._vocabulary.source_counts.get(key, 0), self._vocabulary.get_translations(key)
        if not count or sum(links.values()) < _MIN_LINK_RATE * count:
            return {}
        usual_translation, usual_count = next(iter(links.items()))
        if usual_count < max(_MIN_USUAL_LINKS, _MIN_USUAL_SHARE * count):
            return {}
        has_own_check = (
            self._names.is_name(key)
            or self._number_words.issuperset(fold_tokens(key))
            or (self._negation and self._negation.polarities[key])
        )
        return {} if has_own_check or usual_translation in self._placer.stop_words else links
