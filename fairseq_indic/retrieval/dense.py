"""Dense retrieval with a sentence-transformers model. A document's score is the maximum over its passages."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.retrieval.index_format import build_corruption_error, open_array, save_arrays
from fairseq_indic.text.sentences import find_sentence_ranges

MAX_PASSAGE_TOKENS = 256  # also for a model that accepts more

type TextRange = tuple[int, int]  # start and end, in code points


class PassageEncoder:
    """Splits texts into passages and embeds them. Thread-safe."""

    def __init__(self, model_name: str, device: str = "cpu") -> None:
        with require_extra("dense"):
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        try:
            self._model = SentenceTransformer(model_name, device=device, trust_remote_code=False)
        except Exception as error:  # each underlying library has its own exception types
            cause = str(error).partition("\n")[0].rstrip(".")
            raise UserError(
                f"Cannot load {model_name} as a sentence-transformers model: {cause}. "
                "Specify the name or directory of a model that needs no custom code."
            ) from error
        self._lock = threading.Lock()  # a fast tokenizer is not thread-safe
        prompts = ["", *filter(None, self._model.prompts.values())]
        reserved_tokens = max(self._count_tokens(prompts, add_special_tokens=True))
        max_length = min(self._model.max_seq_length or MAX_PASSAGE_TOKENS, MAX_PASSAGE_TOKENS)
        self._max_tokens = max(max_length - reserved_tokens, 1)

    def save(self, directory: Path) -> None:
        self._model.save(str(directory), create_model_card=False, safe_serialization=True)

    def _count_tokens(self, texts: list[str], add_special_tokens: bool = False) -> list[int]:
        tokenizer = self._model.tokenizer
        if not callable(tokenizer):  # a static embedding model has a bare tokenizers.Tokenizer
            return [len(item.ids) for item in tokenizer.encode_batch(texts, add_special_tokens=add_special_tokens)]
        return list(map(len, tokenizer(texts, add_special_tokens=add_special_tokens, verbose=False)["input_ids"]))

    def split_passages(self, text: str) -> list[TextRange]:
        """Return ranges of consecutive sentences that cover `text`, each of which fits the model untruncated."""
        passages: list[TextRange] = []
        passage_tokens = 0
        for (start, end), token_count in self._split_long_ranges(text, find_sentence_ranges(text) or [(0, len(text))]):
            if not passages or passage_tokens + token_count > self._max_tokens:
                passages.append((start, end))
                passage_tokens = 0
            passages[-1] = passages[-1][0], end
            passage_tokens += token_count
        return [passage for passage, _ in self._split_long_ranges(text, passages)]  # joining can change token counts

    def _split_long_ranges(self, text: str, ranges: list[TextRange]) -> list[tuple[TextRange, int]]:
        """Bisect each range until it fits, at a space near the middle if possible. Return ranges and token counts."""
        counted_ranges = []
        token_counts = self._count_tokens([text[start:end] for start, end in ranges])
        for (start, end), token_count in zip(ranges, token_counts, strict=True):
            if token_count <= self._max_tokens or end - start < 2:
                counted_ranges.append(((start, end), token_count))
            else:
                middle = (start + end) // 2
                split = space if (space := text.find(" ", middle, (middle + end) // 2)) > 0 else middle
                counted_ranges += self._split_long_ranges(text, [(start, split), (split, end)])
        return counted_ranges

    def encode(self, texts: Sequence[str], are_queries: bool = False) -> list[tuple[list[TextRange], np.ndarray]]:
        """Return each text's passage ranges and their unit vectors, [passage, embed_dim]."""
        encode = self._model.encode_query if are_queries else self._model.encode_document
        with self._lock:
            splits = list(map(self.split_passages, texts))
            passages = [text[start:end] for text, ranges in zip(texts, splits, strict=True) for start, end in ranges]
            vectors = encode(passages, normalize_embeddings=True, show_progress_bar=False)
        text_vectors = np.split(np.asarray(vectors, np.float32), np.cumsum(list(map(len, splits)))[:-1])
        return list(zip(splits, text_vectors, strict=True))


class DenseIndexWriter:
    """Writes passage vectors, and a copy of the model so that queries are always embedded in the same space."""

    def __init__(self, directory: Path, encoder: PassageEncoder) -> None:
        self._directory, self._encoder = directory, encoder
        self._vectors: list[np.ndarray] = []
        self._positions: list[int] = []

    def add_documents(self, titles: Sequence[str], texts: Sequence[str]) -> None:
        headings = [f"{title}\n" if title else "" for title in titles]
        encoded = self._encoder.encode([heading + text for heading, text in zip(headings, texts, strict=True)])
        for heading, (ranges, vectors) in zip(headings, encoded, strict=True):
            self._vectors.append(vectors)
            self._positions += [max(start - len(heading), 0) for start, _ in ranges]

    def close(self) -> None:
        offsets = np.cumsum([0, *map(len, self._vectors)])
        vectors = np.concatenate(self._vectors)
        save_arrays(self._directory, vectors=vectors, starts=offsets, positions=np.array(self._positions))
        self._encoder.save(self._directory / "model")


class DenseIndex:
    """Exhaustive inner-product search over the passage vectors that `DenseIndexWriter` wrote."""

    def __init__(self, directory: Path, device: str = "cpu") -> None:
        self._vectors, self._offsets, self._positions = (
            open_array(directory, name) for name in ("vectors", "starts", "positions")
        )
        if not (directory / "model" / "modules.json").is_file():  # sentence-transformers would query the hub
            raise build_corruption_error(directory / "model")
        self._encoder = PassageEncoder(str(directory / "model"), device)

    def encode_queries(self, queries: Sequence[str]) -> list[np.ndarray]:
        return [vectors.mean(axis=0) for _, vectors in self._encoder.encode(queries, are_queries=True)]

    def score_documents(self, query_vector: np.ndarray) -> np.ndarray:
        """Return each document's similarity as a z-score, which has the same scale for every model."""
        similarities = np.maximum.reduceat(self._vectors @ query_vector, self._offsets[:-1])
        return np.asarray((similarities - similarities.mean()) / (similarities.std() + 1e-6))

    def find_passage_start(self, query_vector: np.ndarray, document_index: int) -> int:
        """Return the offset, in the document's text, of the passage most similar to `query_vector`."""
        rows = slice(self._offsets[document_index], self._offsets[document_index + 1])
        return int(self._positions[rows][(self._vectors[rows] @ query_vector).argmax()])
