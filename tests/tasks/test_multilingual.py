"""One model for Hindi and pseudo-Telugu, which is the Hindi words in reverse order and in Telugu script."""

import re
import shutil

import pytest
from indicnlp.transliterate.unicode_transliterate import UnicodeIndicTransliterator

from fairseq_indic import TrainSettings, Translator, UserError, corpus_score, prepare, train
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tasks.translation import IndicMultilingualTask, IndicTranslationTask, MultilingualSettings
from fairseq_indic.training.run_directory import InitialModel

FLAGS = (
    "--encoder-layers 2 --decoder-layers 1 --embed-dim 96 --ffn-dim 192 --attention-heads 3 --dropout 0 "
    "--max-tokens 700 --max-update 500 --warmup-updates 20 --lr 0.01 --save-interval-updates 500 --chrf-sentences 50"
)


def make_pseudo_telugu(hindi):
    words = hindi.replace("\u093c", "").rstrip("।?").split()
    return UnicodeIndicTransliterator.transliterate(" ".join(reversed(words)), "hi", "te") + "."


@pytest.fixture(scope="module")
def data(phrasebook, tmp_path_factory):
    text_directory = shutil.copytree(phrasebook, tmp_path_factory.mktemp("multilingual") / "text")
    for split in ("train", "valid", "test"):
        lines = map(make_pseudo_telugu, read_lines(text_directory / f"{split}.hi"))
        (text_directory / f"{split}.te").write_text("\n".join([*lines, ""]), encoding="utf-8")
    split_paths = {split: text_directory / split for split in ("valid", "test")}
    prepare(PipelineSettings("en", "hi,te"), text_directory / "train", text_directory.with_name("data"), **split_paths)
    return text_directory.with_name("data")


def test_translator_and_fairseq_commands_write_native_script_of_target(data, fairseq_command, tmp_path):
    train(data, tmp_path / "model", TrainSettings(fairseq_flags=tuple(FLAGS.split())))
    sources = list(read_lines(data.with_name("text") / "test.en"))
    references = {code: list(read_lines(data.with_name("text") / f"test.{code}")) for code in ("hi", "te")}
    for code, lines in references.items():
        translations = Translator.load(tmp_path / "model").translate(sources, target_language=code)
        assert corpus_score("chrf++", translations, [lines], code) > 70

    def parse_output_lines(prefix, output):
        rows = re.findall(rf"^{prefix}-(\d+)\t(?:.*\t)?(.*)$", output, re.MULTILINE)
        return [text for _, text in sorted(rows, key=lambda row: int(row[0]))]

    flags = ["--path", tmp_path / "model/checkpoints/checkpoint_best.pt", "--target-lang", "te", "--beam", 2]
    output = fairseq_command("generate", data, *flags, task="indic_multilingual", in_process=True)
    assert (parse_output_lines("S", output), parse_output_lines("T", output)) == (sources, references["te"])
    assert corpus_score("chrf++", parse_output_lines("D", output), [references["te"]], "te") > 70
    interactive_output = fairseq_command(
        "interactive", data, *flags, stdin="\n".join(sources[:5]), task="indic_multilingual", in_process=True
    )
    assert parse_output_lines("D", interactive_output) == parse_output_lines("D", output)[:5]


def test_model_lists_only_trained_directions(data, tmp_path):
    def train_directions(name, target, **settings):
        flags = ("--target-lang", target, "--max-update", "1", "--chrf-sentences", "0")
        train(data, tmp_path / name, TrainSettings(fairseq_flags=flags, **settings))
        return Translator.load(tmp_path / name).directions

    assert train_directions("first", "te", preset="fast") == [("en", "te")]
    assert train_directions("second", "hi", init=str(tmp_path / "first")) == [("en", "hi"), ("en", "te")]
    assert InitialModel.open(tmp_path / "second", TextPipeline.load(data)).preset == "fast"


def test_multilingual_data_requires_task_and_direction(data):
    with pytest.raises(UserError, match="--task indic_multilingual"):
        IndicTranslationTask(MultilingualSettings(data=str(data)))
    with pytest.raises(UserError, match="en to hi, en to te"):
        IndicMultilingualTask(MultilingualSettings(data=str(data), target_lang="ta"))
    with pytest.raises(UserError, match="--target-lang"):
        IndicMultilingualTask(MultilingualSettings(data=str(data))).build_bpe(None)
