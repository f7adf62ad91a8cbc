"""Reading each model family's files into one description: weights, vocabularies, tokenizers and language tags."""

import argparse
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from fairseq_indic.conversion.pretrained.repository import Repository
from fairseq_indic.conversion.pretrained.tensors import build_weights, convert_tensors, load_weight_file
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MODEL_FORMAT
from fairseq_indic.formats.transformer_weights import STACKS, TransformerWeights
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.pretrained import SubwordTokenizer
from fairseq_indic.pipeline.vocabulary import BYTE_TOKENS, SPECIAL_TOKENS

type RowIndices = dict[str, int]  # each token's row in the published embeddings

_FAMILY_BY_MODEL_TYPE = {"IndicTrans": "indictrans2", "m2m_100": "m2m100", "marian": "marian", "t5": "t5", "mt5": "t5"}
_SUPPORTED_MODELS = "IndicTrans2 (not its rotary variants), NLLB, M2M100, Marian, T5 and stock fairseq Transformers"
# M2M100's files do not list its language tags, which follow its vocabulary in this order.
_M2M100_LANGUAGES = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht
    hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps
    pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu
"""
_INDICTRANS_SIDES = ("SRC", "TGT")


@dataclass(frozen=True)
class PublishedModel:
    """A model with the vocabulary that it was published with.

    Attributes:
        family: "indictrans2", "nllb", "m2m100", "marian", "t5" or "fairseq".
        weights: Its parameters.
        vocabularies: The source's and the target's tokens.
        tokenizers: The source's and the target's.
        start_row: The row of the decoder's first input.
        config: Its settings, including those of its tokenizer.
    """

    family: str
    weights: TransformerWeights
    vocabularies: Sequence[RowIndices]
    tokenizers: Sequence[SubwordTokenizer]
    start_row: int = 2
    config: Mapping[str, Any] = field(default_factory=dict)


def read_transformers_model(repository: Repository) -> PublishedModel:
    """Read a model in the layout of transformers. An unsupported one is rejected before its weights are downloaded."""
    config = repository.read_json("config.json")
    if (family := _FAMILY_BY_MODEL_TYPE.get(str(config.get("model_type")))) is None:
        raise UserError(
            f"{repository.name} has the unsupported architecture {config.get('model_type')!r}. "
            f"`import` reads {_SUPPORTED_MODELS}."
        )
    repository.download_model()
    if not (weight_paths := repository.find_weight_files()):
        raise UserError(f"{repository.name} has no model.safetensors or pytorch_model.bin. Import a complete copy.")
    config = repository.read_json("tokenizer_config.json", is_required=False) | config
    with _report_missing_parts(repository.name):
        weights = build_weights(family, config, convert_tensors(map(load_weight_file, weight_paths)))
        if family == "indictrans2":
            vocabularies = [repository.read_json(f"dict.{side}.json") for side in _INDICTRANS_SIDES]
            tokenizers = _read_sentencepiece_models(repository, "model.SRC", "model.TGT")
        elif family == "marian":
            names = "vocab.json", "target_vocab.json" if config.get("separate_vocabs") else "vocab.json"
            vocabularies = list(map(repository.read_json, names))
            tokenizers = _read_sentencepiece_models(repository, "source.spm", "target.spm")
        else:
            vocabulary, tokenizer = _read_shared_vocabulary(repository, family, config)
            vocabularies, tokenizers = [vocabulary] * 2, [tokenizer] * 2
            family = "nllb" if family == "m2m100" and "eng_Latn" in vocabulary else family
        start_row = config.get("decoder_start_token_id")
        if start_row is None:
            start_row = vocabularies[1]["<pad>" if family in ("t5", "marian") else "</s>"]
        return _check_vocabularies(PublishedModel(family, weights, vocabularies, tokenizers, start_row, config))


def find_fairseq_checkpoint(path: Path) -> Path | None:
    """Return the fairseq checkpoint that `path` is or contains, or None if it has transformers' layout."""
    if MODEL_FORMAT.matches_directory(path):
        raise UserError(f"{path} is already a MODEL. Use it directly, as in `fairseq-indic translate {path}`.")
    if path.is_file():
        return None if path.suffix in (".json", ".safetensors", ".bin") else path
    if not path.is_dir() or (path / "config.json").exists():
        return None
    for pattern in ("model/checkpoint_best.pt", "checkpoint_best.pt", "checkpoints/checkpoint_best.pt", "*.pt"):
        if len(matches := list(path.glob(pattern))) == 1:
            return matches[0]
    raise UserError(f"{path} has neither config.json nor a single fairseq checkpoint. Give a checkpoint's path.")


def read_fairseq_model(
    checkpoint_path: Path, language_codes: Sequence[str], dictionaries: Sequence[Path], subword_models: Sequence[Path]
) -> PublishedModel:
    """Read a checkpoint of fairseq's own Transformer, which includes IndicTrans2's.

    Args:
        checkpoint_path: The checkpoint.
        language_codes: The source and the target, as in the dictionaries' file names.
        dictionaries: A shared dictionary, or the source's and the target's. If empty, those near the checkpoint.
        subword_models: Likewise for SentencePiece models.
    """
    checkpoint = load_weight_file(checkpoint_path)
    with _report_missing_parts(str(checkpoint_path)):
        config = _flatten_arguments(checkpoint.get("args") or checkpoint["cfg"]["model"])
        if str(config.get("arch") or config.get("_name")).startswith("indic_"):
            raise UserError(f"{checkpoint_path} was trained with this plugin. Convert it with `fairseq-indic export`.")
        weights = build_weights("fairseq", config, convert_tensors([checkpoint["model"]]))
    root = checkpoint_path.parent
    directories = [root, root / "final_bin", root / "vocab", root.parent / "final_bin", root.parent / "vocab"]
    directories += [root.parent, root.parent / "data-bin"]
    side_names = list(zip(language_codes, _INDICTRANS_SIDES, strict=True))
    dictionaries = dictionaries or [
        _find_file(directories, [f"dict.{code}.txt", f"dict.{side}.txt", "dict.txt"], "--dictionary")
        for code, side in side_names
    ]
    subword_models = subword_models or [
        _find_file(directories, [f"model.{side}", f"*.{code}.model", f"{code}.model", "*.model"], "--sentencepiece")
        for code, side in side_names
    ]
    vocabularies = [_read_fairseq_dictionary(dictionaries[index]) for index in (0, -1)]
    for stack, index in zip(STACKS, (0, -1), strict=True):
        row_count = len(weights.tensors[f"{stack}.embed_tokens.weight"])
        if (symbol_count := max(vocabularies[index].values()) + 1) != row_count:
            raise UserError(
                f"{dictionaries[index]} gives {symbol_count:,} symbols, but the checkpoint's {stack} has "
                f"{row_count:,}. Give the dictionaries that it was trained with, the source's first."
            )
    tokenizers = [SubwordTokenizer.read("sentencepiece", subword_models[index]) for index in (0, -1)]
    has_indictrans_tags = "hin_Deva" in vocabularies[0] and "hin_Deva" not in vocabularies[1]
    is_indictrans = has_indictrans_tags or ("hin_Deva" in vocabularies[0] and ".SRC" in dictionaries[0].name)
    family = "indictrans2" if is_indictrans else "fairseq"
    task = _flatten_arguments(checkpoint.get("args") or checkpoint["cfg"].get("task") or {})
    languages = {} if is_indictrans else {name: task.get(name) for name in ("source_lang", "target_lang")}
    return _check_vocabularies(PublishedModel(family, weights, vocabularies, tokenizers, config=languages))


def _read_sentencepiece_models(repository: Repository, *names: str) -> list[SubwordTokenizer]:
    return [SubwordTokenizer.read("sentencepiece", repository.get_file(name)) for name in names]


def _read_shared_vocabulary(
    repository: Repository, family: str, config: Mapping[str, Any]
) -> tuple[RowIndices, SubwordTokenizer]:
    """Read the vocabulary of NLLB, M2M100 or T5."""
    if str(config.get("tokenizer_class")).startswith("ByT5"):
        return _index_tokens(["<pad>", "</s>", "<unk>", *BYTE_TOKENS]), SubwordTokenizer("bytes")
    model_name = "spiece.model" if family == "t5" else "sentencepiece.bpe.model"
    if serialized := repository.read_json("tokenizer.json", is_required=False):
        tokens = serialized["model"]["vocab"]
        vocabulary = tokens if isinstance(tokens, dict) else _index_tokens([token for token, _ in tokens])
        added_tokens = serialized.get("added_tokens") or []
        vocabulary |= {token["content"]: token["id"] for token in added_tokens}
        # SentencePiece loads faster, but knows none of the words that were added for fine-tuning.
        if not (repository.directory / model_name).exists() or not all(token["special"] for token in added_tokens):
            return vocabulary, SubwordTokenizer.read("tokenizers", repository.get_file("tokenizer.json"))
        return vocabulary, _read_sentencepiece_models(repository, model_name)[0]

    [tokenizer] = _read_sentencepiece_models(repository, model_name)
    processor = SentencePieceProcessor(model_proto=tokenizer.content)
    pieces = list(map(processor.id_to_piece, range(len(processor))))
    if family == "t5":
        return _index_tokens(pieces), tokenizer
    if vocabulary := repository.read_json("vocab.json", is_required=False):
        codes = _M2M100_LANGUAGES.split() if config.get("language_codes", "m2m100") == "m2m100" else []
        return vocabulary | {f"__{code}__": row for row, code in enumerate(codes, len(vocabulary))}, tokenizer
    vocabulary = _index_tokens([*SPECIAL_TOKENS, *pieces[3:]])
    # NLLB's language tags follow the pieces, in the order of this list.
    settings = repository.read_json("special_tokens_map.json", is_required=False) | dict(config)
    tags = settings.get("additional_special_tokens") or settings.get("extra_special_tokens") or []
    tags = [tag if isinstance(tag, str) else tag["content"] for tag in tags]
    tag_rows = {tag: row for row, tag in enumerate(tags, len(vocabulary))}
    added_rows = {token["content"]: int(row) for row, token in settings.get("added_tokens_decoder", {}).items()}
    return tag_rows | added_rows | vocabulary, tokenizer


def _index_tokens(tokens: Sequence[str]) -> RowIndices:
    return {token: row for row, token in enumerate(tokens)}


def _read_fairseq_dictionary(path: Path) -> RowIndices:
    """Unlike our own dictionaries, a published one may redefine a symbol with fairseq's overwrite flag."""
    lines = [line.rstrip().removesuffix(" #fairseq:overwrite") for line in read_lines(path) if line.strip()]
    if invalid_line := next((line for line in lines if not re.fullmatch(r".+ \d+", line)), None):
        raise UserError(f"{path} has the line {invalid_line[:40]!r}, not `SYMBOL COUNT`. Give a fairseq dictionary.")
    return _index_tokens([*SPECIAL_TOKENS, *(line.rpartition(" ")[0] for line in lines)]) | _index_tokens(
        SPECIAL_TOKENS
    )


def _find_file(directories: list[Path], patterns: list[str], flag: str) -> Path:
    for pattern in patterns:
        for directory in directories:
            if len(matches := list(directory.glob(pattern))) == 1:
                return matches[0]
    raise UserError(f"There is no single {' or '.join(patterns)} in {directories[0]}. Give the file with {flag}.")


def _flatten_arguments(arguments: argparse.Namespace | dict[str, Any]) -> dict[str, Any]:
    """Hydra stores `encoder: {layers: 6}` where argparse stores `encoder_layers`."""
    fields = arguments if isinstance(arguments, dict) else vars(arguments)
    groups = {stack: fields[stack] for stack in STACKS if isinstance(fields.get(stack), dict)}
    return {f"{stack}_{name}": value for stack, group in groups.items() for name, value in group.items()} | fields


def _check_vocabularies(model: PublishedModel) -> PublishedModel:
    for stack, vocabulary in zip(STACKS, model.vocabularies, strict=True):
        row_count = len(model.weights.tensors[f"{stack}.embed_tokens.weight"])
        if not vocabulary.keys() >= {"</s>", "<unk>"} or not all(0 <= row < row_count for row in vocabulary.values()):
            raise UserError(
                f"The tokenizer does not match the {row_count:,} embeddings of the model's {stack}. "
                "Import the model with its own tokenizer files."
            )
    return model


@contextmanager
def _report_missing_parts(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise UserError(
            f"{name} is incomplete, or has an unsupported architecture ({type(error).__name__}: {error}). "
            f"`import` reads {_SUPPORTED_MODELS}."
        ) from error
