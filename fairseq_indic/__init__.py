"""Low-resource translation between English and Indian languages, as a fairseq plugin.

Every command imports this module, so the public names are lazy imports (PEP 810) that load on first use.
"""

__lazy_modules__ = [
    "fairseq_indic.corpus.clean",
    "fairseq_indic.corpus.prepare",
    "fairseq_indic.corpus.settings",
    "fairseq_indic.detection.detector",
    "fairseq_indic.distillation",
    "fairseq_indic.documents.api",
    "fairseq_indic.documents.settings",
    "fairseq_indic.errors",
    "fairseq_indic.evaluation.scores",
    "fairseq_indic.mining.mine",
    "fairseq_indic.pipeline.learning",
    "fairseq_indic.pipeline.settings",
    "fairseq_indic.pipeline.text_pipeline",
    "fairseq_indic.retrieval.collection",
    "fairseq_indic.retrieval.index",
    "fairseq_indic.retrieval.search",
    "fairseq_indic.summarization.extractor",
    "fairseq_indic.summarization.summarizer",
    "fairseq_indic.summarization.training",
    "fairseq_indic.tagging.tagger",
    "fairseq_indic.tagging.training",
    "fairseq_indic.text.simplification",
    "fairseq_indic.backtranslation.backtranslate",
    "fairseq_indic.backtranslation.settings",
    "fairseq_indic.experiments.experiment",
    "fairseq_indic.conversion.export",
    "fairseq_indic.conversion.pretrained.importer",
    "fairseq_indic.training.settings",
    "fairseq_indic.training.train",
    "fairseq_indic.translation.glossary",
    "fairseq_indic.translation.memory",
    "fairseq_indic.translation.review",
    "fairseq_indic.translation.result",
    "fairseq_indic.translation.translator",
    "fairseq_indic.transliteration.transliterator",
    "fairseq_indic.web.app",
    "fairseq_indic.web.server",
    "fairseq_indic.web.settings",
]

from fairseq_indic.backtranslation.backtranslate import backtranslate
from fairseq_indic.backtranslation.settings import BacktranslationSettings
from fairseq_indic.conversion.export import export
from fairseq_indic.conversion.pretrained.importer import import_model
from fairseq_indic.corpus.clean import clean
from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.corpus.settings import CleanSettings, ReadSettings, SplitSettings
from fairseq_indic.detection.detector import detect, detect_words
from fairseq_indic.distillation import distill
from fairseq_indic.documents.api import translate_file
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.experiments.experiment import experiment
from fairseq_indic.mining.mine import mine
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.retrieval.collection import Record
from fairseq_indic.retrieval.index import build_index
from fairseq_indic.retrieval.search import Searcher
from fairseq_indic.summarization.extractor import Extractor
from fairseq_indic.summarization.summarizer import summarize
from fairseq_indic.summarization.training import train_extractor
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.tagging.training import train_tagger
from fairseq_indic.text.simplification import Simplification
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.training.train import train
from fairseq_indic.translation.glossary import Glossary
from fairseq_indic.translation.memory import TranslationMemory
from fairseq_indic.translation.result import Translation
from fairseq_indic.translation.review import open_review
from fairseq_indic.translation.translator import Translator
from fairseq_indic.transliteration.transliterator import transliterate
from fairseq_indic.web.app import create_app
from fairseq_indic.web.server import serve
from fairseq_indic.web.settings import ServerSettings
from fairseq_indic_compat import install_import_hook

__version__ = "0.4.0"
__all__ = [
    "BacktranslationSettings",
    "CleanSettings",
    "DocumentSettings",
    "Extractor",
    "Glossary",
    "PipelineSettings",
    "ReadSettings",
    "Record",
    "Searcher",
    "ServerSettings",
    "Simplification",
    "SplitSettings",
    "SuppliedFiles",
    "Tagger",
    "TextPipeline",
    "TrainSettings",
    "Translation",
    "TranslationMemory",
    "Translator",
    "UserError",
    "backtranslate",
    "build_index",
    "clean",
    "corpus_score",
    "create_app",
    "detect",
    "detect_words",
    "distill",
    "experiment",
    "export",
    "import_model",
    "mine",
    "open_review",
    "prepare",
    "serve",
    "summarize",
    "train",
    "train_extractor",
    "train_tagger",
    "translate_file",
    "transliterate",
]

install_import_hook()  # an uninstalled checkout has no .pth file to do this at start-up
