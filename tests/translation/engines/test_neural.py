import json

import pytest

from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.pipeline.native import NativePipeline
from fairseq_indic.pipeline.text_pipeline import PIPELINE_CLASSES, PlaceholderStrategy, TextPipeline
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.neural import NeuralEngine, TokenHypothesis, find_non_repeated_positions
from fairseq_indic.translation.settings import GenerationOptions


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("go slowly", "a b b c", "a b b c"),
        ("go slowly", "a b b b c", "a b c"),
        ("go slowly", "x ab c ab c ab c a", "x ab c"),
        ("go slowly", "gooooooo on", "go on"),
        ("Holy, holy, holy is he", "x a a a b", "x a a a b"),
        ("Holy, holy, holy is he", "x a a a a a a a b", "x a a a b"),
        ("a crore for Henry the third", "10000000 1,00,00,00,000 III...", "10000000 1,00,00,00,000 III..."),
    ],
)
def test_repetition_loops_are_reduced_to_source_repetitions(source, output, expected):
    positions = find_non_repeated_positions(
        list(map(ord, output)), source, lambda ids: "".join(map(chr, ids))
    ) or range(len(output))
    assert "".join(output[position] for position in positions) == expected


class CopyingEngine(NeuralEngine):
    """Generates the target prefix and then the source ids, with diagonal attention."""

    max_batch_rows = 100

    def decode_batch_async(self, sources, decoding, options):
        self.sources, prefix_ids, positions = sources, self.pipeline.target_prefix_ids, range(len(sources[0]))
        attention = [[float(column == row) for column in positions] for row in range(-len(prefix_ids), len(positions))]
        return lambda: [[TokenHypothesis([*prefix_ids, *ids], 0.0, attention)] for ids in sources]


class PrefixedPipeline(NativePipeline):
    kind = "prefixed"
    placeholder_strategy = PlaceholderStrategy(("<id1>", "<id2>"))

    @property
    def target_prefix_ids(self):
        return self.encode_target(["आज"])[0]


def test_neural_engine_applies_prefix_and_placeholders_of_stored_kind(make_model, monkeypatch):
    directory = make_model(joint_vocabulary=True)
    monkeypatch.setitem(PIPELINE_CLASSES, "prefixed", f"{__name__}:PrefixedPipeline")
    fields = json.loads((directory / "pipeline.json").read_bytes())
    (directory / "pipeline.json").write_text(json.dumps(fields | {"kind": "prefixed"}))
    pipeline = TextPipeline.load(directory)
    engine = CopyingEngine(pipeline, ModelManifest())
    sentence = f"send {PLACEHOLDERS[1]} today"
    [[hypothesis]] = engine.translate_async([sentence], GenerationOptions(alignments=True))()
    assert pipeline.decode_source(engine.sources[0]) == "send <id2> today"
    assert hypothesis.text == sentence
    assert [max(row, key=row.get) for row in hypothesis.attention] == [0, 1, 2]
