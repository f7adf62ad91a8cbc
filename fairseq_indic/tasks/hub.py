"""Raw text for fairseq's `from_pretrained(...).translate(...)`, which bypasses the task's text hooks."""

from typing import Any

from fairseq.dataclass.configs import GenerationConfig
from fairseq.hub_utils import GeneratorHubInterface
from torch import Tensor

from fairseq_indic.formats.model_directory import MAX_LENGTH_MARGIN, MAX_LENGTH_RATIO
from fairseq_indic.tasks.translation import IndicTranslationTask

_original_init = GeneratorHubInterface.__init__
_original_encode = GeneratorHubInterface.encode


def _has_pipeline(task: Any) -> bool:
    return isinstance(task, IndicTranslationTask) and task.pipeline is not None


def _initialize_with_pipeline(hub: GeneratorHubInterface, cfg: Any, task: Any, models: list[Any]) -> None:
    _original_init(hub, cfg, task, models)
    if _has_pipeline(task):
        hub.tokenizer, hub.bpe = None, task.build_bpe(cfg.bpe)
        generation = cfg.generation
        if (generation.max_len_a, generation.max_len_b) == (GenerationConfig.max_len_a, GenerationConfig.max_len_b):
            generation.max_len_a, generation.max_len_b = MAX_LENGTH_RATIO, MAX_LENGTH_MARGIN  # not 200 tokens


def _encode_with_pipeline(hub: GeneratorHubInterface, sentence: str) -> Tensor:
    if not _has_pipeline(hub.task):
        return _original_encode(hub, sentence)
    (tokens,), _ = hub.task.get_interactive_tokens_and_lengths([sentence], str)
    return tokens


# Patched rather than subclassed, because every model class's `from_pretrained` can load our checkpoints.
GeneratorHubInterface.__init__ = _initialize_with_pipeline
GeneratorHubInterface.encode = _encode_with_pipeline
