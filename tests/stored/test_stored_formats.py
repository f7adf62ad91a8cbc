"""Directories written by earlier releases still load, and a corrupt or newer one is rejected by name.

To cover another format, add a directory to samples/, a row to LOADERS, and its output to recorded.json.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from fairseq_indic import Searcher, Tagger, TranslationMemory, Translator, UserError, open_review

SAMPLES = Path(__file__).parent / "samples"
RECORDED = json.loads((SAMPLES.parent / "recorded.json").read_bytes())
SENTENCES = {
    "en": ["He bought a book.", "You need a shirt.", "Our books are old.", "Do you wash caps?"],
    "hi": ["उसने एक किताब खरीदी।", "आपको एक कमीज़ चाहिए।", "हमारी किताबें पुरानी हैं।"],
}
TRUNCATIONS = {"to nothing": lambda size: 0, "in half": lambda size: size // 2, "by 3 bytes": lambda size: size - 3}


def summarize_data(directory):
    """What training and fairseq-generate read: each split's number of pairs and its last, as ids and as text."""
    from fairseq_indic.conversion.text_samples import sample_directions
    from fairseq_indic.formats.data_directory import DataDirectory
    from fairseq_indic.tasks.loading import load_checkpoints

    corpus = DataDirectory.open(directory)
    _, task = load_checkpoints([], directory)
    summary = {}
    for split in corpus.splits:
        pairs = task.read_pairs(split)
        sides = [side for side in (pairs.source, pairs.target, pairs.lemmas) if side is not None]
        summary[f"{split} ids"] = [[len(side), side.tokens[-side.sizes[-1] :].tolist()] for side in sides]
        samples = sample_directions(corpus, split, 10**9, synthetic=True).values()
        summary[f"{split} text"] = [[len(lines), lines[-1:]] for sample in samples for lines in sample]
    pipeline = task.pipeline.between("en", "hi")
    summary["encoded"] = pipeline.encode_source(SENTENCES["en"]) + pipeline.encode_target(SENTENCES["hi"])
    return summary


def translate_sentences(directory):
    model, translations = Translator.load(directory, threads=1), []
    for source, target in model.directions:
        translator = model.between(source, target)
        translator.alternatives(SENTENCES[source][:1], alignments=True)  # the lexicon is read only for these
        translations += translator.translate(SENTENCES[source])
    return translations


def summarize_imported_model(directory):
    """Its weights are random, so its translations would depend on the processor."""
    from fairseq_indic.formats.transformer_weights import TransformerWeights

    translator, weights = Translator.load(directory, threads=1), TransformerWeights.load(directory)
    assert "12/03" in translator.translate(["on 12/03"], beam=1)[0]
    pipeline = translator.engine.pipeline
    encoded = pipeline.encode_source(SENTENCES["en"][:1]) + pipeline.encode_target(SENTENCES["hi"][:1])
    return {"encoded": encoded, "origin": weights.origin, "tensors": len(weights.tensors)}


def resume_training(directory):
    """The updates that were left to do, and the perplexity reached, which is 39.8 in a run that was never stopped."""
    from fairseq_indic import TrainSettings, train
    from fairseq_indic.training.history import read_curves

    flags = (
        "--encoder-layers 1 --decoder-layers 1 --embed-dim 8 --ffn-dim 8 --attention-heads 1 --lr 0.03 --max-update 44 "
        "--save-interval-updates 20 --validate-interval-updates 20 --log-interval 1 --chrf-sentences 2"
    )
    (directory / "history.jsonl").unlink()
    train(SAMPLES / "data", directory, TrainSettings(fairseq_flags=tuple(flags.split())))
    translate_sentences(directory)
    return {
        "updates": [update for update, _ in read_curves(directory, "train")["Perplexity"]],
        "validation perplexity, to the nearest 5": 5 * round(read_curves(directory, "valid")["Perplexity"][-1][1] / 5),
    }


def tag_sentence(directory):
    (sentence,) = Tagger.load(directory).tag([["She", "likes", "toys", "."]])
    return [[word.upos, "|".join(word.features), word.lemma] for word in sentence]


def search_index(directory):
    """The best hit for an inflected word, and for one that is summary by its sound."""
    searcher = Searcher.load(directory)
    hits = [searcher.search(query, 1, language).hits[0] for query, language in (("किताबें", "hi"), ("dilli", "en"))]
    return [[hit.id, hit.title, hit.snippet] for hit in hits]


def extract_summary(directory):
    from fairseq_indic.summarization.extractor import Extractor
    from fairseq_indic.summarization.summarizer import summarize

    return summarize(" ".join(SENTENCES["en"]), "en", sentences=1, extractor=Extractor.load(directory)).sentences


def count_trained_sources(directory):
    """How many sources of each split of the sample `data` a MODEL with these hashes was trained on."""
    from fairseq_indic.corpus.trained_sources import TrainedSources, hash_split_sources
    from fairseq_indic.formats.data_directory import DataDirectory

    sources, corpus = TrainedSources.load(directory), DataDirectory.open(SAMPLES / "data")
    return {split: int(sources.contains(hash_split_sources(corpus, split)).sum()) for split in ("train", "valid")}


def compute_confidence(directory):
    from fairseq_indic.translation.verification.confidence import Calibration, Features

    features = Features(1, -1, 0.2, 0.1, 0.1, 0.2, 0.3, 0.2, 0.2, 1)
    return round(Calibration.load(directory, ("en", "hi")).compute_confidence(features), 4)


def translate_with_engine_and_checkpoint(directory):
    from fairseq_indic.tasks.loading import load_checkpoints

    (model,), _ = load_checkpoints([directory / "checkpoints" / "checkpoint_best.pt"], directory)
    return [translate_sentences(directory), sum(parameter.numel() for parameter in model.parameters())]


def read_review_files(directory):
    """What each file gives as a memory, and whether `--review` may replace it."""
    translator, results = Translator.load(SAMPLES / "transformer", threads=1), {}
    for path in sorted(directory.iterdir()):
        (result,) = translator.translate_with_details(SENTENCES["en"][:1], memory=TranslationMemory.read([path]))
        results[path.name] = [result.text, result.origin, "protected"]
        with suppress(UserError), open_review(path, ("en", "hi")):
            results[path.name][-1] = "replaceable"
    return results


LOADERS = {
    "calibration": compute_confidence,
    "data": summarize_data,
    "data-factors": summarize_data,
    "data-multilingual": summarize_data,
    "transformer": translate_sentences,
    "transformer-factors": translate_sentences,
    "transformer-multilingual": translate_sentences,
    "recurrent": translate_sentences,
    "bayes": translate_sentences,
    "imported": summarize_imported_model,
    "imported-indictrans": summarize_imported_model,
    "transformer-0.3.0": translate_with_engine_and_checkpoint,
    "review": read_review_files,
    "trained-sources": count_trained_sources,
    "unfinished": resume_training,
    "unfinished-0.2.0": resume_training,
    "tagger": tag_sentence,
    "index": search_index,
    "extractor": extract_summary,
}
# test_resume.py covers the first two. The others have the same kinds of file as another sample, or are fuzzed.
NOT_TRUNCATED = (
    "backtranslation",
    "experiment",
    "unfinished-0.2.0",
    "transformer-0.3.0",
    "imported-indictrans",
    "review",
)
# Resuming rewrites or ignores an unfinished MODEL's other files.
RESUME_FILES = ("model.json", "checkpoint_last.pt", "checkpoint_best.pt")
FILES = [
    path.relative_to(SAMPLES)
    for path in sorted(SAMPLES.rglob("*"))
    if path.is_file()
    and path.relative_to(SAMPLES).parts[0] not in NOT_TRUNCATED
    and (SAMPLES / "unfinished" not in path.parents or path.name in RESUME_FILES)
]
MANIFESTS = [file for file in FILES if b'"format": "fairseq_indic' in (SAMPLES / file).read_bytes()]


def copy_sample(name, destination):
    return shutil.copytree(SAMPLES / name, destination / name)


@pytest.mark.parametrize("name", sorted({file.parts[0] for file in FILES} | set(LOADERS)))
def test_stored_sample_matches_recorded_output(tmp_path, name):
    assert LOADERS[name](copy_sample(name, tmp_path)) == RECORDED[name]


@pytest.mark.parametrize("truncation", TRUNCATIONS)
@pytest.mark.parametrize("file", FILES, ids=str)
def test_truncated_file_is_reported_or_harmless(tmp_path, file, truncation):
    directory, content = copy_sample(file.parts[0], tmp_path), (SAMPLES / file).read_bytes()
    (tmp_path / file).write_bytes(content[: TRUNCATIONS[truncation](len(content))])
    try:
        result = LOADERS[directory.name](directory)
    except UserError as error:
        assert str(directory) in str(error) and file.name in str(error)
        assert (tmp_path / file).exists()
    else:
        assert result == RECORDED[directory.name]


@pytest.mark.parametrize("file", MANIFESTS, ids=str)
def test_newer_version_requests_upgrade(tmp_path, file):
    directory = copy_sample(file.parts[0], tmp_path)
    (tmp_path / file).write_text(json.dumps({**json.loads((SAMPLES / file).read_bytes()), "version": 999}))
    with pytest.raises(UserError, match="Upgrade") as error:
        LOADERS[directory.name](directory)
    assert str((tmp_path / file).parent) in str(error.value)
