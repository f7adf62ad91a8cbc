import pytest
import torch

from fairseq_indic.conversion.export import export
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_lines
from fairseq_indic.translation.translator import Translator


def test_export_averages_checkpoints_and_rejects_an_input_inside_the_output(trained, tmp_path):
    data, model = trained()
    best = model / "checkpoints" / "checkpoint_best.pt"
    with pytest.raises(UserError, match="is an input"):
        export([best], data, model, force=True)

    state = torch.load(best, weights_only=True)
    for name, sign in (("up", 1), ("down", -1)):
        shifted = {key: value + sign * value.roll(1) * key.endswith("weight") for key, value in state["model"].items()}
        torch.save({**state, "model": shifted}, tmp_path / f"{name}.pt")
    export([tmp_path / "up.pt", tmp_path / "down.pt"], data, tmp_path / "mean")
    sources = list(read_lines(data / "test.en"))[:20]
    assert Translator.load(tmp_path / "mean").translate(sources) == Translator.load(model).translate(sources)
