"""Adapters that make fairseq's commands convert between ids and text through the text pipeline."""

from collections.abc import Callable, Iterable
from typing import Any

from fairseq.data import Dictionary
from torch import Tensor

from fairseq_indic.pipeline.text_pipeline import TextPipeline


class DetokenizedText(str):
    """Text that `PipelineBpe.decode` returns unchanged. fairseq passes it source lines as well as target lines."""


class TextDictionary(Dictionary):
    """Formats ids as subwords or, if `detokenize` is set and BPE removal is requested, as detokenized text."""

    detokenize: Callable[[list[int]], str] | None = None
    always_detokenizes = False

    def string(self, tensor: Tensor | Iterable[int], bpe_symbol: str | None = None, *args: Any, **kwargs: Any) -> str:
        if isinstance(tensor, Tensor) and tensor.dim() == 2:
            return "\n".join(self.string(row, bpe_symbol, *args, **kwargs) for row in tensor)
        ids = tensor.tolist() if isinstance(tensor, Tensor) else list(map(int, tensor))
        if self.detokenize and (bpe_symbol or self.always_detokenizes):
            return DetokenizedText(self.detokenize(ids))
        return super().string(ids, bpe_symbol, *args, **kwargs)


class PipelineBpe:
    """The target side of the text pipeline, with the interface of a fairseq BPE encoder."""

    def __init__(self, pipeline: TextPipeline, dictionary: Dictionary) -> None:
        self.pipeline, self.dictionary = pipeline, dictionary

    def encode(self, text: str) -> str:
        return self.dictionary.string(self.pipeline.encode_target([text])[0])

    def decode(self, subwords: str) -> str:
        if isinstance(subwords, DetokenizedText):
            return subwords
        return self.pipeline.decode_target([self.dictionary.index(symbol) for symbol in subwords.split()])
