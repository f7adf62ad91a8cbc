import re
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from fairseq_indic.cli.main import build_app
from fairseq_indic.errors import UserError
from fairseq_indic.experiments.planning import plan_runs
from fairseq_indic.experiments.spec import OPTIONS, read_spec

OUT = Path("out")


def test_option_keys_equal_command_line_flags():
    commands = get_command(build_app()).commands
    flags = {
        f"{name}.{flag[2:]}"
        for name in ("prepare", "train")
        for parameter in commands[name].params
        for flag in parameter.opts
        if flag.startswith("--") and flag not in ("--out", "--force")
    }
    assert set(OPTIONS) == flags - {"train.seed"}


def test_named_variants_are_crossed_with_grid(write_spec):
    spec = write_spec(
        """seeds = [7, 3]
        {data}
        [fairseq]
        max_update = 5
        dropout = 0.1
        [variants]
        plain = {}
        "v1.2_wet" = { fairseq.dropout = 0.3 }
        [grid]
        prepare.lowercase = [false, true]
        "fairseq.lr" = [0.01]"""
    )
    runs = plan_runs(read_spec(spec, ["fairseq.max-update=9", "train.preset=fast"]), OUT)
    assert [(run.variant, run.seed) for run in runs] == [
        (f"{name}, lowercase={case}, lr=0.01", seed)
        for name in ("plain", "v1.2_wet")
        for case in ("false", "true")
        for seed in (7, 3)
    ]
    assert runs[-1].settings.fairseq_flags == ("--max-update", "9", "--dropout", "0.3", "--lr", "0.01")
    assert (runs[-1].settings.preset, runs[-1].settings.seed) == ("fast", 3)
    assert (len({run.data_directory for run in runs}), len({run.directory for run in runs})) == (2, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{data}vocab-sise = 5", "prepare.vocab-sise is not a known key. Did you mean prepare.vocab-size?"),
        ("{data}[train]\nunits = 'word'", "Did you mean prepare.units?"),
        ("{data}[grid]\npreset = ['fast']", "Did you mean train.preset?"),
        ("{data}[variant.a]\ntrain.minutes = 1", "Did you mean variants?"),
        ("{data}seeds = 3", "seeds belongs at the top"),
        ("{data}[train]\nseed = 3", "Put `seeds = [7]`"),
        ("seeds = 0\n{data}", "seeds must be a count"),
        ("metrics = ['blue']\n{data}", "'blue' is not a metric"),
        ("{data}vocab-size = '8k'", "prepare.vocab-size must be a 64-bit integer, but is '8k'"),
        ("{data}vocab-size = true", "prepare.vocab-size must be a 64-bit integer, but is True"),
        ("{data}[search]\ntrials = 2\nfairseq.lr = { low = 1, high = inf }", "or a range"),
        ("{data}lowercase = 'no'", "prepare.lowercase must be true or false"),
        ("{data}units = ['word', 'subword']", "go in [grid]"),
        ("{data}[fairseq]\nlr = [1, 2]", "fairseq.lr must be one command-line value"),
        ("{data}[fairseq]\nfp16 = true", "does not support --fp16"),
        ("{data}[grid]\nfairseq.lr = 1", "fairseq.lr must be a nonempty list"),
        ("{data}[grid]\ntrain.preset = ['fast', 'slow']", "'preset=slow': 'slow' is not a preset"),
        ("{data}[grid]\nfairseq.lr = [1]\n[variants.a]\nfairseq.lr = 2", "fairseq.lr is set in more than one"),
        ("{data}[grid]\n" + "".join(f"fairseq.x{n} = [1, 2]\n" for n in range(60)), "over 10,000 runs"),
        ("{data}[search]\nfairseq.lr = [1]", "search.trials must be in [1, 10,000]"),
        ("{data}[search]\ntrials = 2\nfairseq.lr = { lo = 1, high = 2 }", "fairseq.lr must be a list, or a range"),
        ("{data}[search]\ntrials = 2\nfairseq.lr = { low = 0.0, high = 2, log = true }", "or a range"),
        ("{data}[variants.a]\nprepare.train = 'trian'", "trian.hi do not exist"),
        ("{data}split = '80:20'", "Both prepare.split and prepare.test"),
        ("[prepare]\nsource = 'en'\ntarget = 'hi'\ntrain = 'train'", "There is no test set"),
        ("[prepare]\nsource = 'en'\ntarget = 'hi'\ntrain = 'train'\nsplit = '8:2'\nkeep = 'overlap'", "held-out"),
        ("[prepare]\nsource = “en”", "line 2"),
        ("", "[prepare] must set source, target and train"),
    ],
)
def test_invalid_spec_error_names_cause(write_spec, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan_runs(read_spec(write_spec(text)), OUT)


def test_spec_with_bom_and_crlf_is_parsed_identically(write_spec):
    spec = write_spec("title = 'हिन्दी'\n{data}")
    expected, text = read_spec(spec), spec.read_text("utf-8")
    for encoding in ("utf-8-sig", "utf-16"):
        spec.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_spec(spec) == expected


def test_random_search_keeps_earlier_trials(write_spec):
    spec = write_spec(
        """{data}
        [search]
        trials = 5
        fairseq.lr = { low = 0.0001, high = 0.01, log = true }
        fairseq.dropout = { low = 0, high = 0.3, step = 0.1 }
        fairseq.encoder-layers = { low = 2, high = 4 }
        prepare.train = [["train"], ["train", "valid"]]"""
    )
    first_variants, all_variants = (read_spec(spec, [f"search.trials={count}"]).variants for count in (5, 60))
    assert len(first_variants) == 5 and first_variants == all_variants[:5]
    assert first_variants != read_spec(spec, ["search.seed=2"]).variants
    sampled_values = {key: {variant.options[key] for variant in all_variants} for key in all_variants[0].options}
    assert (sampled_values["fairseq.dropout"], sampled_values["fairseq.encoder-layers"]) == (
        {0, 0.1, 0.2, 0.3},
        {2, 3, 4},
    )
    assert all(0.0001 <= rate <= 0.01 and rate == float(f"{rate:.3g}") for rate in sampled_values["fairseq.lr"])
    assert 20 < sum(variant.options["fairseq.lr"] < 0.001 for variant in all_variants) < 40


def test_cache_keys_depend_only_on_content_and_options(write_spec, tmp_path):
    def get_directories(spec, *changes):
        (run,) = plan_runs(read_spec(spec, changes), OUT)
        return run.data_directory, run.directory

    spec = write_spec("{data}")
    data, run = get_directories(spec)
    moved = shutil.copytree(spec.parent, tmp_path / "moved") / spec.name
    for irrelevant_change in (
        "title=New",
        "metrics=bleu",
        "prepare.units=subword",
        "prepare.target=Hindi",
        "variants.x={}",
    ):
        assert get_directories(moved, irrelevant_change) == (data, run)
    assert get_directories(spec, "train.preset=bayes") == get_directories(spec, "train.preset=bayes", "fairseq.lr=1")
    for change in ("fairseq.lr=1", "seeds=[2]", "train.minutes=1"):
        assert get_directories(spec, change)[0] == data and get_directories(spec, change)[1] != run
    for name in ("train.hi", "test.en"):
        before = get_directories(moved)
        (moved.parent / name).write_bytes(b"x" + (moved.parent / name).read_bytes()[1:])
        assert not set(get_directories(moved)) & set(before)


def test_cache_keys_depend_on_package_version(write_spec, monkeypatch):
    spec = read_spec(write_spec("{data}"), ())
    (before,) = plan_runs(spec, OUT)
    monkeypatch.setattr("fairseq_indic.__version__", "99.0.0")
    (after,) = plan_runs(spec, OUT)
    assert after.directory != before.directory and after.data_directory != before.data_directory


@pytest.mark.parametrize("flag", ["source-vectors", "finetune-from-model", "continue-once", "encoder-embed-path"])
def test_cache_key_depends_on_content_of_file_in_fairseq_flag(write_spec, flag):
    spec, directories = write_spec(f'{{data}}[fairseq]\n{flag} = "input.txt"\nlog-file = "absent.log"'), []
    for content in ("first", "first", "second"):
        (spec.parent / "input.txt").write_text(content)
        directories += [run.directory for run in plan_runs(read_spec(spec, ()), OUT)]
    assert directories[0] == directories[1] != directories[2]
