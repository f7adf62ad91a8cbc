"""`train`, `export`, `backtranslate`, `distill`, `experiment` and `demo`."""

__lazy_modules__ = [
    "fairseq_indic.backtranslation.backtranslate",
    "fairseq_indic.conversion.export",
    "fairseq_indic.demo.walkthrough",
    "fairseq_indic.distillation",
    "fairseq_indic.experiments.experiment",
    "fairseq_indic.experiments.results",
    "fairseq_indic.training.train",
]

import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from fairseq_indic.backtranslation.backtranslate import backtranslate
from fairseq_indic.backtranslation.settings import DEFAULT_TOP_K, METHODS, OPTIONAL_FILTERS, BacktranslationSettings
from fairseq_indic.cli.options import Device, Encoding, Force, ModelSource, ModelTarget, Threads, split_commas
from fairseq_indic.conversion import QUANTIZATIONS
from fairseq_indic.conversion.export import export
from fairseq_indic.demo.walkthrough import run_demo
from fairseq_indic.distillation import distill
from fairseq_indic.errors import UserError
from fairseq_indic.experiments.experiment import experiment
from fairseq_indic.experiments.results import format_results
from fairseq_indic.training.settings import PRESETS, REWARDS, STUDENT_PRESET, TrainSettings
from fairseq_indic.training.train import train

app = Typer()

OutputModel = Annotated[Path, Option(metavar="MODEL", help="Output directory.")]


@app.command("train")
def run_train(
    data: Annotated[Path, Argument(metavar="DATA", help="A directory written by `prepare`.")],
    out: OutputModel,
    fairseq_flags: Annotated[
        list[str] | None,
        Argument(metavar="-- FAIRSEQ_FLAGS", help="Flags for fairseq-train. They override the preset's."),
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}.")] = TrainSettings.preset,
    minutes: Annotated[
        float | None,
        Option(metavar="N", help="Wall-time budget of the command. [default: until validation stops improving]"),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seed for weights, batches and dropout.")] = TrainSettings.seed,
    source_text: Annotated[str | None, Option(metavar="FILE", help="Source text for bilstm-cbow's vectors.")] = None,
    target_text: Annotated[str | None, Option(metavar="FILE", help="Target text for bilstm-cbow's vectors.")] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune this model. Create DATA with `prepare --like MODEL`.")
    ] = None,
    lora_rank: Annotated[
        int | None,
        Option(metavar="N", help="With --init, train LoRA adapters. [default: 0, all weights, if they fit in memory]"),
    ] = None,
    interpolation: Annotated[
        float | None,
        Option(metavar="X", help="With --init, the fraction of the weight change to keep. [default: by validation]"),
    ] = None,
    replay: Annotated[
        str | None, Option(metavar="FILE", help="With --init, general source text that limits forgetting.")
    ] = None,
    reward: Annotated[
        str | None,
        Option(metavar="|".join(REWARDS), help="Minimum risk training on this metric, for the last 20% of the run."),
    ] = None,
    reorder: Annotated[
        float | None, Option(metavar="P", help="Fraction of Indic sources whose phrases are reordered in each epoch.")
    ] = None,
    force: Force = False,
) -> None:
    """Train a model with fairseq and export it. Run the same command again to resume."""
    flags = tuple(fairseq_flags or ())
    settings = TrainSettings(
        preset, minutes, seed, flags, source_text, target_text, init, reward, reorder, lora_rank, interpolation, replay
    )
    train(data, out, settings, force)


@app.command("export")
def run_export(
    checkpoints: Annotated[list[Path], Argument(metavar="CHECKPOINT", help="Several checkpoints are averaged.")],
    data: Annotated[Path, Option("--data", metavar="DATA", help="The directory that they were trained on.")],
    out: OutputModel,
    quantization: Annotated[
        str, Option(metavar="|".join(QUANTIZATIONS), help="float32 is slower, and matches fairseq's output exactly.")
    ] = "int8",
    force: Force = False,
) -> None:
    """Convert fairseq-train checkpoints to a MODEL."""
    export(checkpoints, data, out, quantization, force)


@app.command("backtranslate")
def run_backtranslate(
    model: Annotated[Path, Argument(metavar="REVERSE_MODEL", help="Translates from the language of the input.")],
    input_paths: Annotated[
        list[Path], Option("--input", "-i", metavar="MONOLINGUAL", help="One sentence per line. Repeatable.")
    ],
    out: Annotated[str, Option(metavar="PREFIX", help="Output prefix, as in PREFIX.en and PREFIX.hi.")],
    shard: Annotated[str, Option(metavar="K/N", help="Process shard K of N, counting from 1.")] = "1/1",
    method: Annotated[str, Option(metavar="|".join(METHODS), help="Decoding method.")] = BacktranslationSettings.method,
    beam: Annotated[int | None, Option(metavar="N", help="Beam size. [default: the model's]")] = None,
    top_k: Annotated[
        int | None, Option(metavar="N", help=f"Sample from the top N tokens; 0 is all. [default: {DEFAULT_TOP_K}]")
    ] = None,
    temperature: Annotated[
        float, Option(metavar="X", help="Sampling temperature; lower is closer to greedy.")
    ] = BacktranslationSettings.temperature,
    seed: Annotated[
        int | None, Option(metavar="N", help="Random seed for noise, or for sampling, which then uses one core.")
    ] = None,
    round_trip: Annotated[
        Path | None, Option(metavar="MODEL", help="Filter pairs by this forward model's round-trip chrF++.")
    ] = None,
    min_round_trip: Annotated[
        float | None,
        Option(metavar="CHRF", help=f"Minimum chrF++. [default: {BacktranslationSettings.min_round_trip:g}]"),
    ] = None,
    max_words: Annotated[int, Option(metavar="N", help="Remove longer lines.")] = BacktranslationSettings.max_words,
    max_characters: Annotated[
        int, Option(metavar="N", help="Remove longer lines.")
    ] = BacktranslationSettings.max_characters,
    max_ratio: Annotated[
        float, Option(metavar="X", help="Remove pairs whose length ratio is over X times the typical ratio.")
    ] = BacktranslationSettings.max_ratio,
    keep: Annotated[
        list[str] | None, Option(metavar="FILTER", help=f"Disable a filter: {', '.join(OPTIONAL_FILTERS)}.")
    ] = None,
    source: ModelSource = None,
    target: ModelTarget = None,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Back-translate monolingual text into a synthetic corpus. Run the same command again to resume."""
    if min_round_trip is None:
        min_round_trip = BacktranslationSettings.min_round_trip
    elif round_trip is None:
        raise UserError("--min-round-trip requires a forward model. Add --round-trip MODEL.")
    disabled_filters = split_commas(",".join(keep or ()))
    settings = BacktranslationSettings(
        method, beam, top_k, temperature, seed, max_words, max_characters, max_ratio, min_round_trip, disabled_filters
    )
    report = backtranslate(
        model,
        input_paths,
        out,
        settings,
        shard=shard,
        round_trip=round_trip,
        source=source,
        target=target,
        encoding=encoding,
        device=device,
        threads=threads,
        force=force,
    )
    print(report)
    if report.reasons:
        print(f"They are listed in {out}.removed.tsv.")


@app.command("distill")
def run_distill(
    teacher: Annotated[Path, Argument(metavar="TEACHER", help="A MODEL that translates from the input's language.")],
    input_paths: Annotated[
        list[Path], Option("--input", "-i", metavar="MONOLINGUAL", help="One sentence per line. Repeatable.")
    ],
    out: OutputModel,
    fairseq_flags: Annotated[
        list[str] | None, Argument(metavar="-- FAIRSEQ_FLAGS", help="Flags for the student's fairseq-train.")
    ] = None,
    train_corpora: Annotated[
        list[Path] | None, Option("--train", metavar="CORPUS", help="Real pairs to train on too. Repeatable.")
    ] = None,
    valid: Annotated[
        list[Path] | None, Option(metavar="CORPUS", help="Validation pairs. [default: held out of the training pairs]")
    ] = None,
    test: Annotated[
        list[Path] | None, Option(metavar="CORPUS", help="Pairs to compare both models on. [default: validation]")
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help="The student's preset, as in `train`.")] = STUDENT_PRESET,
    minutes: Annotated[
        float | None,
        Option(metavar="N", help="Wall-time budget of the student's training. [default: until it stops improving]"),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seed for weights, batches and dropout.")] = TrainSettings.seed,
    beam: Annotated[int | None, Option(metavar="N", help="The teacher's beam size. [default: the model's]")] = None,
    source: ModelSource = None,
    target: ModelTarget = None,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Train a small, fast model on a teacher's translations. Run the same command again to resume."""
    report = distill(
        teacher,
        input_paths,
        out,
        TrainSettings(preset, minutes, seed, tuple(fairseq_flags or ())),
        train=train_corpora or (),
        valid=valid,
        test=test,
        beam=beam,
        source=source,
        target=target,
        encoding=encoding,
        device=device,
        threads=threads,
        force=force,
    )
    print(report)


@app.command("experiment")
def run_experiment(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="The data and the variants to train.")],
    out: Annotated[Path, Option(metavar="DIR", help="Output directory. Existing runs in it are reused.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Base directory of the spec's paths. [default: the spec's directory]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a spec key, as in fairseq.max-update=500. Repeatable."),
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Run only this variant. Repeatable.")] = None,
    jobs: Annotated[int, Option(metavar="N", help="Number of variants to train in parallel, sharing the cores.")] = 1,
) -> None:
    """Train and compare variants. Run the same command again to resume, or after editing the spec."""
    results = experiment(spec, out, data=data, changes=overrides or (), only=only or (), jobs=jobs)
    print(format_results(results))
    if results.failures:
        raise Exit(1)


@app.command("demo")
def run_demo_command(
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the corpus, model and report in DIR.")] = None,
    force: Force = False,
) -> None:
    """Train, translate and score on a small phrasebook. Runs offline, in under two minutes."""
    with TemporaryDirectory(prefix="fairseq-indic-demo-") as temporary_directory:
        print(run_demo(out or Path(temporary_directory), force))
    if out:
        model = shlex.quote(str(out / "model"))
        print(f"\nTo translate: echo 'My sister bought two books.' | fairseq-indic translate {model}", file=sys.stderr)
    else:
        print("\nAdd --out DIR to keep the model and its report.", file=sys.stderr)
