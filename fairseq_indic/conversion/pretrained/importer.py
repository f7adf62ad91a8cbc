"""`import`: converting a published translation model to a MODEL directory."""

import logging
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fairseq_indic.conversion import check_quantization
from fairseq_indic.conversion.pretrained.directions import DirectionResolver
from fairseq_indic.conversion.pretrained.families import (
    PublishedModel,
    find_fairseq_checkpoint,
    read_fairseq_model,
    read_transformers_model,
)
from fairseq_indic.conversion.pretrained.probing import choose_placeholder_templates, probe_characters
from fairseq_indic.conversion.pretrained.pruning import select_vocabulary, write_copy_shortlist
from fairseq_indic.conversion.pretrained.repository import Repository, check_free_space, forbids_commercial_use
from fairseq_indic.errors import UserError
from fairseq_indic.formats.ctranslate2_model import write_ctranslate2_model
from fairseq_indic.formats.model_directory import (
    CTRANSLATE2_DIRECTORY,
    MAX_LENGTH_MARGIN,
    MAX_POSITIONS,
    MODEL_FORMAT,
    DecodingSettings,
    ModelManifest,
)
from fairseq_indic.formats.transformer_weights import TransformerWeights
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.io.files import StrPath, StrPaths, to_paths
from fairseq_indic.languages import build_directions, find_language
from fairseq_indic.pipeline.pretrained import PretrainedPipeline
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import PIPELINE_CLASSES
from fairseq_indic.pipeline.vocabulary import SymbolTable
from fairseq_indic.text.scripts import SCRIPTS

logger = logging.getLogger(__name__)

_FAMILY_LICENSES = {"nllb": "cc-by-nc-4.0"}  # for a copy without a model card
_MAX_SOURCE_TOKENS = 160  # these models were trained on single sentences, and omit parts of longer input
_MAX_LENGTH_RATIOS = {"bytes": 6.0}  # an Indic letter has three bytes
_DEFAULT_MAX_LENGTH_RATIO = 4.0


def import_model(
    name_or_path: StrPath,
    source: str,
    target: str,
    out: StrPath,
    *,
    source_prefix: str | None = None,
    full_vocabulary: bool = False,
    related: Mapping[str, str] | None = None,
    revision: str | None = None,
    dictionaries: StrPaths = (),
    sentencepiece_models: StrPaths = (),
    quantization: str = "int8",
    force: bool = False,
) -> None:
    """Convert IndicTrans2, NLLB, M2M100, Marian, T5 or a stock fairseq Transformer to a MODEL.

    Args:
        name_or_path: A model's name on the Hugging Face hub, its directory, or a fairseq checkpoint.
        source: A language, or several, as in "hi,te". A script may follow a language, as in "ks-Deva".
        target: Likewise.
        out: The MODEL directory to write.
        source_prefix: The prompt that precedes each sentence, where `{target}` stands for the target's code.
        full_vocabulary: Keep the tokens of every script, and consider all of them in every sentence.
        related: For each language that the model lacks, a language whose tag it starts from, for fine-tuning.
        revision: A branch, tag or commit on the hub.
        dictionaries: A fairseq checkpoint's shared dictionary, or the source's and the target's.
        sentencepiece_models: Likewise for its SentencePiece models.
        quantization: The weight type for translation: "int8" or "float32".
        force: Replace an existing MODEL.
    """
    check_quantization(quantization)
    settings, out = PipelineSettings(source, target), Path(out)
    related_codes = {find_language(code).code: find_language(other).code for code, other in (related or {}).items()}
    if not related_codes.keys() <= {*settings.source_languages, *settings.target_languages} - {*related_codes.values()}:
        raise UserError("--related must map a language of -s or -t to one that the model has, as in brx=hi.")
    fairseq_files = to_paths(dictionaries), to_paths(sentencepiece_models)
    check_inputs_outside_output(out, [name_or_path, *fairseq_files[0], *fairseq_files[1]])
    MODEL_FORMAT.check_writable(out, force)
    repository = Repository.open(str(name_or_path), revision)
    model = _read_model(repository, Path(name_or_path), settings, *fairseq_files)
    origin = _describe_origin(repository, model.family)

    language_names = filter(str.strip, f"{source},{target}".split(","))
    resolver = DirectionResolver(model, language_names, related_codes, source_prefix)
    directions = build_directions(settings.source_languages, settings.target_languages)
    direction_settings = {direction: resolver.resolve_direction(direction) for direction in directions}
    scripts = [
        {resolver.get_model_script(entry.scripts[side]) for entry in direction_settings.values()} for side in (0, 1)
    ]
    prefixes = (
        token for entry in direction_settings.values() for token in (*entry.source_prefix, *entry.target_prefix)
    )
    required_tokens = {token: resolver.new_tags.get(token, token) for token in prefixes}
    weights, symbols = select_vocabulary(model, None if full_vocabulary else scripts, required_tokens)
    pipeline_class = pkgutil.resolve_name(
        PIPELINE_CLASSES["indictrans" if model.family == "indictrans2" else "pretrained"]
    )
    pipeline: PretrainedPipeline = pipeline_class(
        settings, *map(SymbolTable, symbols), model.tokenizers, direction_settings
    )
    for direction in directions:
        pipeline.update_direction(direction, probe_characters(pipeline, direction))
    uses_shortlist = not full_vocabulary and scripts[1] <= set(SCRIPTS) - {"Latn"}
    manifest = _build_manifest(weights, model.tokenizers[1].library, uses_shortlist, origin)
    if related_codes:
        manifest = replace(manifest, training={**manifest.training, "untrained_languages": sorted(related_codes)})
    logger.info("Kept %s of %s target tokens.", *(f"{len(tokens):,}" for tokens in (symbols[1], model.vocabularies[1])))
    del model, resolver  # frees the published embeddings

    with MODEL_FORMAT.create_directory(out, force) as directory:
        float_size = sum({id(tensor): tensor.nbytes for tensor in weights.tensors.values()}.values())
        required_size = int(float_size * (1.3 if quantization == "int8" else 2))
        check_free_space(directory, required_size, "Free some space, or choose another --out.")
        replace(weights, origin=origin).save(directory)
        write_ctranslate2_model(weights, symbols[0], symbols[1], directory / CTRANSLATE2_DIRECTORY, quantization)
        if uses_shortlist:
            write_copy_shortlist(symbols[0], symbols[1], scripts[1], directory / CTRANSLATE2_DIRECTORY / "vmap.txt")
        choose_placeholder_templates(directory, manifest, pipeline)
        pipeline.save(directory)
        manifest.save(directory)
    logger.info("Wrote %s.", out)


def _read_model(
    repository: Repository, path: Path, settings: PipelineSettings, dictionaries: list[Path], subword_models: list[Path]
) -> PublishedModel:
    if max(len(dictionaries), len(subword_models)) > 2:
        raise UserError("--dictionary and --sentencepiece each take one shared file, or the source's and the target's.")
    if checkpoint_path := find_fairseq_checkpoint(path):
        codes = settings.source_language, settings.target_language
        return read_fairseq_model(checkpoint_path, codes, dictionaries, subword_models)
    if dictionaries or subword_models:
        raise UserError("--dictionary and --sentencepiece apply only to a fairseq checkpoint. Omit them.")
    return read_transformers_model(repository)


def _describe_origin(repository: Repository, family: str) -> dict[str, str | None]:
    """Return the provenance that MODEL stores, and log the license."""
    license_name = repository.read_license() or _FAMILY_LICENSES.get(family)
    if license_name is None:
        logger.warning("%s states no license. Check its terms before you use it.", repository.name)
    elif forbids_commercial_use(license_name):
        logger.warning("%s has the license %s, which forbids commercial use.", repository.name, license_name)
    else:
        logger.info("%s has the license %s.", repository.name, license_name)
    return {"name": repository.name, "revision": repository.revision, "license": license_name, "family": family}


def _build_manifest(
    weights: TransformerWeights, tokenizer_library: str, uses_shortlist: bool, origin: dict[str, str | None]
) -> ModelManifest:
    """Limit the source length so that the longest permitted output fits the position embeddings."""
    ratio = _MAX_LENGTH_RATIOS.get(tokenizer_library, _DEFAULT_MAX_LENGTH_RATIO)
    tables = [tensor for name, tensor in weights.tensors.items() if "embed_positions" in name]
    position_count = min(map(len, tables), default=MAX_POSITIONS)
    max_source_tokens = min(_MAX_SOURCE_TOKENS, int((position_count - 2 - MAX_LENGTH_MARGIN) / ratio))
    decoding = DecodingSettings(max_length_ratio=ratio, shortlist=uses_shortlist)
    return ModelManifest("ctranslate2", decoding, max_source_tokens, training={"imported": origin})
