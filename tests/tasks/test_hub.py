import pytest
from fairseq import options
from fairseq.models.transformer import TransformerModel

from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.io.files import read_lines


@pytest.mark.parametrize("factors", ["none", "morphology"])
def test_from_pretrained_translates_raw_text(trained, factors):
    data, model = trained(factors)
    hub = TransformerModel.from_pretrained(str(model), "checkpoints/checkpoint_best.pt").eval()
    sources, references = (list(read_lines(data / f"test.{language}"))[:20] for language in ("en", "hi"))
    assert corpus_score("chrf++", hub.translate(sources, beam=2), [references], "hi") > 80


@pytest.mark.parametrize("flags", [["--replace-unk"], ["--replace-unk", "dictionary.txt"]])
@pytest.mark.parametrize("interactive", [False, True])
def test_replace_unk_is_rejected_with_the_alternative(capsys, interactive, flags):
    import fairseq_indic.tasks  # noqa: F401

    with pytest.raises(SystemExit, match="2"):
        options.parse_args_and_arch(
            options.get_generation_parser(interactive), ["data", "--task", "indic_translation", *flags]
        )
    assert "Use `fairseq-indic translate`" in capsys.readouterr().err
