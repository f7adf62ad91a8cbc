from itertools import product

import pytest

from fairseq_indic.pipeline.counts import PartitionCounts, TextCounts
from fairseq_indic.pipeline.learning import learn_pipeline
from fairseq_indic.pipeline.settings import PipelineSettings

SUBJECTS = [("The boy", "लड़का"), ("Ravi", "रवि"), ("My brother", "मेरा भाई"), ("The BBC man", "बीबीसी का आदमी")]
VERBS = [("reads", "पढ़ता है"), ("wanted", "चाहता था"), ("sells", "बेचता है"), ("doesn't want", "नहीं चाहता")]
OBJECTS = [("books", "किताबें"), ("a letter", "पत्र"), ("2 papers", "2 अखबार"), ("the book", "किताब")]


@pytest.fixture(scope="session")
def sentences():
    """English and Hindi, model-written."""
    clauses = list(product(SUBJECTS, VERBS, OBJECTS))
    return (
        [f"{subject[0]} {verb[0]} {object_[0]}." for subject, verb, object_ in clauses],
        [f"{subject[1]} {object_[1]} {verb[1]}।" for subject, verb, object_ in clauses],
    )


@pytest.fixture(scope="session")
def make_pipeline(sentences):
    def learn_from_text(sources=sentences[0], targets=sentences[1], supplied=None, languages=("en", "hi"), **settings):
        source, target = TextCounts(), TextCounts()
        source.add_sentences(sources)
        target.add_sentences(targets)
        partitions = [PartitionCounts(languages, False, (source, target))]
        return learn_pipeline(PipelineSettings(*languages, **settings), partitions, supplied)

    return learn_from_text
