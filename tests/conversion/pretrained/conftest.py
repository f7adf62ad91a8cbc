from functools import cache

import pytest


@pytest.fixture(scope="session")
def get_published(tmp_path_factory):
    """A family's directory, followed by its upstream model and tokenizer (or dictionaries)."""
    from tests.conversion.pretrained.tiny_models import build_fairseq_model, build_transformers_model

    pre_norm = {"encoder_normalize_before": True, "decoder_normalize_before": True, "activation_fn": "gelu"}
    distilled = {"layernorm_embedding": True, "share_decoder_input_output_embed": True}
    fairseq_arguments = {
        "fairseq": {},
        "fairseq-learned": {"encoder_learned_pos": True, "decoder_learned_pos": True, "no_scale_embedding": True},
        "indictrans2": {"is_indictrans": True, **pre_norm},
        "indictrans2-distilled": {"is_indictrans": True, **pre_norm, **distilled},
    }

    @cache
    def build(family):
        directory = tmp_path_factory.mktemp("published") / family
        if family in fairseq_arguments:
            return directory, *build_fairseq_model(directory, **fairseq_arguments[family])
        return directory, *build_transformers_model(family, directory)

    return build


@pytest.fixture(autouse=True)
def skip_placeholder_probe(request, monkeypatch):
    """A random model copies no placeholder, and generates until the length limit."""
    if "probe" not in request.node.name:
        monkeypatch.setattr("fairseq_indic.conversion.pretrained.probing.PLACEHOLDER_TEMPLATES", ())
