import pytest

from fairseq_indic import corpus_score


@pytest.mark.parametrize(("name", "metric"), [("indic_bleu", "bleu"), ("ribes", "ribes")])
@pytest.mark.parametrize(
    ("language", "reference", "hypothesis"),
    [("hi", "यह मेरी नई किताब है।", "यह मेरी नई किताब थी|"), ("en", "It isn't my new book.", "It isn't my new pen.")],
)
def test_fairseq_scorer_matches_corpus_score(name, metric, language, reference, hypothesis):
    from fairseq.scoring import build_scorer

    import fairseq_indic.scoring.scorers  # noqa: F401

    scorer = build_scorer(name, None)
    scorer.add_string(reference, hypothesis)
    assert scorer.score() == corpus_score(metric, [hypothesis], [[reference]], language) > 0
    assert scorer.result_string().startswith(f"{metric.upper()}|nrefs:1|")
