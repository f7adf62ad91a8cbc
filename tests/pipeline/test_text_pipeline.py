import json

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy, TextPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS


def test_fingerprint_depends_on_ids(make_pipeline):
    assert make_pipeline().fingerprint == make_pipeline().fingerprint != make_pipeline(vocab_size=300).fingerprint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target_language": "English"}, "both English"),
        ({"units": "letters"}, "--units must be one of subword, word, character, but is 'letters'"),
        ({"vocab_size": 0}, "--vocab-size must be at least 1, but is 0"),
    ],
)
def test_settings_reject_invalid_values(arguments, message):
    with pytest.raises(UserError, match=message):
        PipelineSettings(**{"source_language": "en", "target_language": "hi", **arguments})


@pytest.mark.parametrize("name", ["pipeline.json", "dict.hi.txt", "sentencepiece.en.model"])
@pytest.mark.parametrize("kept_fraction", [None, 0, 0.5])
def test_load_names_missing_or_truncated_file(make_pipeline, tmp_path, name, kept_fraction):
    make_pipeline().save(tmp_path)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if kept_fraction is not None:
        (tmp_path / name).write_bytes(content[: int(kept_fraction * len(content))])
    with pytest.raises(UserError, match=name):
        TextPipeline.load(tmp_path)


@pytest.mark.parametrize("field", ["settings", "symbols", "source_styles"])
def test_load_rejects_manifest_with_missing_field(make_pipeline, tmp_path, field):
    make_pipeline().save(tmp_path)
    fields = json.loads((tmp_path / "pipeline.json").read_bytes())
    del fields[field]
    (tmp_path / "pipeline.json").write_text(json.dumps(fields))
    with pytest.raises(UserError, match=r"pipeline\.json is corrupt"):
        TextPipeline.load(tmp_path)


def test_load_reads_version_1_manifest_without_kind(make_pipeline, tmp_path):
    learned = make_pipeline(["no capitals or punctuation"])
    learned.save(tmp_path)
    fields = json.loads((tmp_path / "pipeline.json").read_bytes())
    assert (fields["version"], fields["kind"]) == (3, "native")
    old_fields = {name: fields[name] for name in ("format", "settings", "symbols")}
    del old_fields["settings"]["source_languages"], old_fields["settings"]["target_languages"]
    old_fields |= {"version": 1, "source_style": fields["source_styles"]["en"]}
    (tmp_path / "pipeline.json").write_text(json.dumps(old_fields))
    loaded = TextPipeline.load(tmp_path)
    assert (loaded.settings, loaded.directions) == (learned.settings, [("en", "hi")])
    assert (loaded.fingerprint, loaded.source_profile) == (learned.fingerprint, learned.source_profile)


def test_load_rejects_unknown_kind(make_pipeline, tmp_path):
    make_pipeline().save(tmp_path)
    fields = json.loads((tmp_path / "pipeline.json").read_bytes())
    (tmp_path / "pipeline.json").write_text(json.dumps(fields | {"kind": "other"}))
    with pytest.raises(UserError, match=r"unsupported kind 'other'\. Upgrade"):
        TextPipeline.load(tmp_path)


def test_placeholder_strategy_round_trips_overlapping_surface_forms():
    strategy = PlaceholderStrategy(tuple(f"#{number}" for number in range(12)))
    sentence = f"pay {PLACEHOLDER_TOKENS[1]} to ({PLACEHOLDER_TOKENS[11]})"
    assert strategy.encode([sentence]) == ["pay #1 to (#11)"]
    assert strategy.decode("pay #1 to (#11)") == sentence
