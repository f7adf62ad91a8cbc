"""Parsing an experiment's TOML spec into variants: named variants, grid search and random search.

The option keys are the flags of `prepare`, `train` and fairseq, derived from the settings classes.
"""

import difflib
import itertools
import json
import math
import os
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from fairseq_indic.corpus.settings import CleanSettings, ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.metrics import Metric, find_metrics
from fairseq_indic.extras import require_extra
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.text.simplification import Simplification
from fairseq_indic.training.settings import TrainSettings

type Options = dict[str, Any]  # keyed like "prepare.vocab-size"
type KeyPath = tuple[str, ...]

_MAX_RUNS = 10_000
_SECTIONS = ("prepare", "train", "fairseq")
_TOP_LEVEL_KEYS = ("title", "metrics", "seeds", *_SECTIONS, "variants", "grid", "search")
_NON_FLAG_FIELDS = ("simplification", "fairseq_flags", "seed", "source_language", "target_language")
_FAIRSEQ_PATH_SUFFIXES = ("-file", "-model", "-vectors", "-path", "-codes", "-bpe", "-json", "continue-once")

# Schemas for `_validate_value`.
_Count = Annotated[int, Field(ge=1, le=_MAX_RUNS)]
_Seeds = _Count | Annotated[list[int], Field(min_length=1)]
_SearchSeed = Annotated[int, Field(ge=0, lt=2**32)]
_GridValues = Annotated[list[Any], Field(min_length=1)]
_Bound = Annotated[float, Field(gt=-(2**53), lt=2**53)]  # excludes inf and nan
_OPTION_SCHEMAS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Annotated[int, Field(gt=-(2**63), lt=2**63)], "a 64-bit integer"),  # TOML's limit
    float: (float, "a number"),
    str: (str, "a quoted string"),
    Path: (str, "a path"),
}
_get_type_adapter = cache(TypeAdapter)


@dataclass(frozen=True)
class Option:
    """The type of one flag of `prepare` or `train`."""

    value_type: type
    is_repeatable: bool = False
    default: Any = None


@dataclass(frozen=True)
class Variant:
    """One combination of option values, which is trained once per seed."""

    name: str
    options: Options


@dataclass(frozen=True)
class Spec:
    """A parsed and validated spec."""

    title: str
    metrics: list[Metric]  # the first selects the best variant
    seeds: Sequence[int]
    variants: list[Variant]


def get_option_key(section: str, field_name: str) -> str:
    """Return the spec key of a settings field: `prepare.vocab-size` for `prepare` and `vocab_size`."""
    return f"{section}.{field_name.replace('_', '-')}"


def _derive_options(section: str, *settings_classes: Any) -> Iterator[tuple[str, Option]]:
    for settings_class in settings_classes:
        hints = get_type_hints(settings_class)
        for field in fields(settings_class):
            hint = hints[field.name]
            is_repeatable = get_origin(hint) is tuple
            value_type = get_args(hint)[0] if is_repeatable or isinstance(hint, UnionType) else hint
            if not field.name.startswith(_NON_FLAG_FIELDS):
                yield get_option_key(section, field.name), Option(value_type, is_repeatable, field.default)


OPTIONS = {
    **dict.fromkeys(("prepare.source", "prepare.target", "prepare.split"), Option(str)),
    **dict.fromkeys(("prepare.valid", "prepare.test", "prepare.like"), Option(Path)),
    **dict.fromkeys(("prepare.train", "prepare.synthetic", "prepare.exclude"), Option(Path, True, ())),
    "prepare.seed": Option(int),
    **dict(_derive_options("prepare", PipelineSettings, Simplification, ReadSettings, CleanSettings, SuppliedFiles)),
    **dict(_derive_options("train", TrainSettings)),
    **dict.fromkeys(("train.source-text", "train.target-text", "train.init"), Option(Path)),
}


def remove_defaults(options: Options) -> Options:
    """Drop the `options` that equal their default, so that stating a default does not change a cache key."""
    return {key: value for key, value in options.items() if key not in OPTIONS or value != OPTIONS[key].default}


def select_section(options: Options, section: str) -> Options:
    """Return the `options` of `section`: `prepare`, `train` or `fairseq`."""
    return {key: value for key, value in options.items() if key.startswith(f"{section}.")}


def select_fields(options: Options, section: str, *settings_classes: Any) -> dict[str, Any]:
    """Return the `options` of `section` that are fields of `settings_classes`, keyed by field name."""
    names = [field.name for settings_class in settings_classes for field in fields(settings_class)]
    return {name: options[key] for name in names if (key := get_option_key(section, name)) in options}


def format_arguments(options: Mapping[str, Any]) -> list[str]:
    """Convert `options` to command-line arguments."""
    arguments = []
    for key, value in options.items():
        flag = f"--{key.partition('.')[2]}"
        items = (",".join(value),) if key == "prepare.columns" else value if isinstance(value, tuple) else (value,)
        for item in items:
            arguments += [flag] * item if isinstance(item, bool) else [flag, str(item)]
    return arguments


def read_spec(path: Path, changes: Sequence[str] = (), data: Path | None = None) -> Spec:
    """Read and validate a spec.

    Args:
        path: The TOML file.
        changes: `KEY=VALUE` overrides.
        data: The base directory of relative paths. The default is the directory of `path`.
    """
    text = "\n".join(read_lines(path))
    try:
        entries = dict(_flatten_table(tomllib.loads(text)))
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not TOML: {error}. Put strings in straight quotes, and a path with backslashes in single ones."
        ) from error
    try:
        return _build_spec(entries | dict(map(_parse_override, changes)), path.stem, data or path.parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _flatten_table(table: dict[str, Any], parent: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each leaf with its key path. An empty variant and a search range are leaves."""
    for name, value in table.items():
        key = (*parent, name) if parent == ("variants",) else (*parent, *name.replace("_", "-").split("."))
        is_range = key[0] == "search" and len(key) == 3
        if isinstance(value, dict) and not is_range and (value or parent != ("variants",)):
            yield from _flatten_table(value, key)
        else:
            yield key, value


def _parse_override(override: str) -> tuple[KeyPath, Any]:
    key, separator, text = override.partition("=")
    if not separator:
        raise UserError(f"--set must be KEY=VALUE, such as fairseq.max-update=500, but is {override!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        value = text  # an unquoted string
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    entries = list(_flatten_table(value))
    if len(entries) != 1:
        raise UserError(f"--set must change exactly one key, but is {override!r}.")
    return entries[0]


def _build_spec(entries: dict[KeyPath, Any], default_title: str, base_directory: Path) -> Spec:
    header: dict[str, Any] = {"title": default_title, "metrics": ["chrf++", "bleu"], "seeds": 1}
    tables: dict[str, Options] = {"base": {}, "grid": {}, "search": {}}
    named_variants: dict[str, Options] = {}
    for (root, *subkeys), value in entries.items():
        key = ".".join([root, *subkeys])
        if root not in _TOP_LEVEL_KEYS or (root in header and subkeys):
            hint = f"Use {', '.join(_TOP_LEVEL_KEYS)}."
            raise _build_unknown_key_error(key if root in header else root, _TOP_LEVEL_KEYS, hint)
        if root in header:
            header[root] = value
        elif not subkeys or (root == "variants" and len(subkeys) == 1 and value != {}):
            raise UserError(f"{key} must be a table. Start it with [{key}].")
        elif subkeys[-1] in header:
            raise UserError(f"{subkeys[-1]} belongs at the top of the spec, above every [table].")
        elif root == "variants":
            named_variants.setdefault(subkeys[0], {}).update({".".join(subkeys[1:]): value} if subkeys[1:] else {})
        elif root in _SECTIONS:
            tables["base"][key] = value
        else:
            tables[root][".".join(subkeys)] = value
    seeds = _validate_value("seeds", header["seeds"], _Seeds, f"a count in [1, {_MAX_RUNS:,}] or a list such as [1, 7]")
    seeds = range(1, seeds + 1) if isinstance(seeds, int) else list(dict.fromkeys(seeds))
    metrics = header["metrics"] if isinstance(header["metrics"], list) and header["metrics"] else [header["metrics"]]
    raw_variants = _expand_variants(named_variants or {"": {}}, **tables, max_count=_MAX_RUNS // len(seeds))
    variants = [
        Variant(name, {key: _parse_option(key, value, base_directory) for key, value in options.items()})
        for name, options in raw_variants.items()
    ]
    return Spec(str(header["title"]), find_metrics(map(str, metrics)), seeds, variants)


def _expand_variants(
    named_variants: dict[str, Options], base: Options, grid: Options, search: Options, max_count: int
) -> dict[str, Options]:
    """Return the Cartesian product of the named variants, the grid points and the search trials, by name."""
    for key, values in grid.items():
        _validate_value(f"In [grid], {key}", values, _GridValues, "a nonempty list of values")
    if conflicts := (grid.keys() & search.keys()) or (grid | search).keys() & set().union(*named_variants.values()):
        raise UserError(f"{min(conflicts)} is set in more than one of [variants], [grid] and [search]. Keep one.")
    trials = _sample_trials(search) if search else [{}]
    if len(named_variants) * math.prod(map(len, grid.values())) * len(trials) > max_count:
        raise UserError(f"The spec has over {_MAX_RUNS:,} runs. Use fewer values, or sample them with [search].")
    variants = {}
    for name, point, trial in itertools.product(named_variants, itertools.product(*grid.values()), trials):
        varied_options = dict(zip(grid, point, strict=True)) | trial
        labels = [f"{key.rpartition('.')[2]}={_format_label(value)}" for key, value in varied_options.items()]
        variants[", ".join(filter(None, [name, *labels])) or "base"] = base | named_variants[name] | varied_options
    return variants


def _format_label(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(_format_label, value)) or "none"
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _validate_value(name: str, value: object, schema: Any, expected: str, hint: str = "") -> Any:
    """Validate `value` against `schema` without coercion, except from int to float. `expected` describes `schema`."""
    try:
        return _get_type_adapter(schema).validate_python(value, strict=True)
    except ValidationError as error:
        raise UserError(f"{name} must be {expected}, but is {value!r}.{hint}") from error


def _parse_option(key: str, value: Any, base_directory: Path) -> Any:
    """Convert `value` to the type of its settings field. Relative paths are resolved against `base_directory`."""
    if key in ("train.seed", "fairseq.seed"):
        raise UserError(f"{key} is set by the experiment. Put `seeds = [7]`, or `seeds = 3`, at the top of the spec.")
    hint = " Lists of alternatives go in [grid]." * isinstance(value, list)
    if key.startswith("fairseq."):
        _validate_value(key, value, str | bool | int | float, 'one command-line value, such as "(0.9,0.98)"', hint)
        if key.endswith(_FAIRSEQ_PATH_SUFFIXES) and key != "fairseq.log-file":  # an input, whose content is hashed
            return _resolve_path(key, str(value), base_directory)
        return value
    if key not in OPTIONS:
        raise _build_unknown_key_error(
            key, OPTIONS, "Keys are the flags of prepare, train or fairseq, with that prefix."
        )
    option = OPTIONS[key]
    items = value if option.is_repeatable and isinstance(value, list) else [value]
    items = [_validate_value(key, item, *_OPTION_SCHEMAS[option.value_type], hint) for item in items]
    if option.value_type is Path:
        items = [_resolve_path(key, item, base_directory) for item in items]
    return tuple(items) if option.is_repeatable else items[0]


def _resolve_path(key: str, text: str, base_directory: Path) -> Path:
    if "\0" in text:
        raise UserError(f"{key} must be a path, but is {text!r}. Put a path with backslashes in single quotes.")
    return base_directory / os.path.expanduser(text)  # noqa: PTH111  # Path.expanduser raises on a name like ~backup


def _build_unknown_key_error(key: str, valid_keys: Collection[str], hint: str) -> UserError:
    suggestions = [valid_key for valid_key in valid_keys if valid_key.rpartition(".")[2] == key.rpartition(".")[2]]
    suggestions = suggestions or difflib.get_close_matches(key, valid_keys, 1, 0.85)
    return UserError(f"{key} is not a known key. {f'Did you mean {suggestions[0]}?' if suggestions else hint}")


def _sample_trials(table: Options) -> list[Options]:
    """Run random search (Bergstra and Bengio 2012) on a [search] `table`, with Optuna.

    The trials are deterministic, and increasing their number keeps the earlier ones.
    """
    space = dict(table)
    trial_count = _validate_value("search.trials", space.pop("trials", None), _Count, f"in [1, {_MAX_RUNS:,}]")
    seed = _validate_value("search.seed", space.pop("seed", 1), _SearchSeed, "an integer in [0, 2**32)")
    if not space:
        raise UserError("[search] has no key to search. Add one, such as fairseq.lr = [0.001, 0.01].")
    with require_extra("tuning"):
        import optuna

    distributions = {key: _build_distribution(optuna.distributions, key, space[key]) for key in sorted(space)}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    optuna.logging.set_verbosity(verbosity)
    samples = (study.ask(distributions).params for _ in range(trial_count))
    return [{key: _decode_sample(space[key], sample[key]) for key in space} for sample in samples]


def _build_distribution(distributions_module: Any, key: str, domain: Any) -> Any:
    if isinstance(domain, list) and domain:
        return distributions_module.CategoricalDistribution(range(len(domain)))  # by index: a choice may be a list
    try:
        bounds = {**domain}
        log = _get_type_adapter(bool).validate_python(bounds.pop("log", False), strict=True)
        _get_type_adapter(dict[Literal["low", "high", "step"], _Bound]).validate_python(bounds, strict=True)
        is_integer = all(isinstance(bound, int) for bound in bounds.values())
        return getattr(distributions_module, "IntDistribution" if is_integer else "FloatDistribution")(
            **bounds, log=log
        )
    except (TypeError, ValueError) as error:
        raise UserError(
            f"In [search], {key} must be a list, or a range such as {{ low = 0.001, high = 0.01, log = true }} or "
            f"{{ low = 2, high = 8, step = 2 }}, but is {domain!r}."
        ) from error


def _decode_sample(domain: Any, sample: Any) -> Any:
    if isinstance(domain, list):
        return domain[sample]
    if isinstance(sample, int):
        return sample
    # Users copy these values, so round to few digits: about 1% of the range, or of the value on a logarithmic scale.
    tolerance = (1e-9 if "step" in domain else 0.005) * min(abs(sample) or 1, domain["high"] - domain["low"])
    candidates = (float(f"{sample:.{digits}g}") for digits in range(3, 18))
    value = next(candidate for candidate in candidates if abs(candidate - sample) <= tolerance)
    return min(max(value, domain["low"]), domain["high"])
