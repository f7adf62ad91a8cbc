"""The shipped detector, on model-written text that it was not trained on."""

import json
import math
import subprocess
import sys
import unicodedata
from itertools import product
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairseq_indic import UserError, detect, detect_words
from fairseq_indic.detection import detector
from fairseq_indic.detection.detector import detect_words_batch

SENTENCES = {
    "hi": "सरकार ने किसानों के लिए नई सड़क बनाने का फ़ैसला किया है।",
    "mr": "सरकारने शेतकऱ्यांसाठी नवा रस्ता बांधण्याचा निर्णय घेतला आहे.",
    "ne": "सरकारले किसानहरूका लागि नयाँ सडक बनाउने निर्णय गरेको छ।",
    "mai": "सरकार किसान सभक लेल नव सड़क बनेबाक निर्णय कयने अछि।",
    "sa": "सर्वकारः कृषकेभ्यः नूतनं मार्गं निर्मातुं निर्णयम् अकरोत्।",
    "bn": "সরকার কৃষকদের জন্য নতুন রাস্তা তৈরির সিদ্ধান্ত নিয়েছে।",
    "as": "চৰকাৰে কৃষকসকলৰ বাবে নতুন পথ নিৰ্মাণৰ সিদ্ধান্ত লৈছে।",
    "ur": "حکومت نے کسانوں کے لیے نئی سڑک بنانے کا فیصلہ کیا ہے۔",
    "sd": "حڪومت هارين لاءِ نئون رستو ٺاهڻ جو فيصلو ڪيو آهي.",
    "en": "The government has decided to build a new road for farmers.",
    "id": "Pemerintah telah memutuskan untuk membangun jalan baru bagi petani.",
    "su": "Pamaréntah geus mutuskeun pikeun ngawangun jalan anyar keur patani.",
    "hi-Latn": "mujhe kal subah jaldi office jana hai",
    "bn-Latn": "amar kal sokale taratari office jete hobe",
    "ml-Latn": "enikku nale ravile nerathe officeil pokanam",
    "ta-Latn": "naan naalaikku kaalaila seekiram office poganum",
    "te-Latn": "nenu repu podduna twaraga office ki vellali",
    **{"gu": "આભાર", "kn": "ಧನ್ಯವಾದ", "ml": "നന്ദി", "mni": "ꯃꯤꯇꯩ", "or": "ଧନ୍ୟବାଦ", "pa": "ਧੰਨਵਾਦ"},
    **{"sat": "ᱡᱚᱦᱟᱨ", "ta": "நன்றி", "te": "ధన్యవాదాలు"},
}
NO_EVIDENCE = [
    *(
        "",
        " \t",
        "12,345.6",
        "१२३ ৪৫ ۶",
        "।।",
        "😀👍🏽 ℹ️ ™",
        ":D",
        "\u200d\u0301",
        "\ud800\0",
        "5G 10km mp3",
        "%s {name}",
    ),
    *("https://example.com/some-page?q=hello", "www.example.org", "me@example.com", "@user #tag", "<b>12</b>"),
]
OTHER_LANGUAGES = [
    "Le gouvernement a décidé de construire une nouvelle route.",
    "Die Regierung hat beschlossen, eine neue Straße zu bauen.",
    "قررت الحكومة بناء طريق جديد للمزارعين",
    "دولت تصمیم گرفته است که جاده تازه‌ای بسازد",
    "Привет, мир",
    "你好",
]


def detect_languages(texts, candidates=None):
    return [detection.language for detection in detect(texts, candidates)]


def test_detect_identifies_every_language():
    assert detect_languages(list(SENTENCES.values())) == list(SENTENCES)
    assert detector.detectable_languages() == {*SENTENCES, "ks"}


@pytest.mark.parametrize("text", NO_EVIDENCE + OTHER_LANGUAGES, ids=ascii)
def test_detect_returns_undetermined(text):
    assert detect([text]) == [("und", 0)]


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        (
            "hi",
            ["पानी", "राम घर गया", "क्रिकेट स्कोर", "शिक्षा नीति", "Please मुझे call back करो", "Galaxy Note price क्या है"],
        ),
        ("en", ["banana", "hello world", "Amazon rainforest", "weather today", "what is नमस्ते"]),
        ("bn", ["আমি বাড়ি যাচ্ছি", "দেখুন https://example.com/a/very/long/page/in/english"]),
        ("hi-Latn", ["kya haal hai", "alarm set karo", "Tum Kahan Ho", "bhai kal chutti h kya"]),
        ("en", ["call Sunita Verma", "play Arijit Singh songs", "Rahul Gandhi visited Varanasi"]),
        ("mr", ["मी आज शाळेत गेलो नाही"]),
    ],
)
def test_detect_handles_short_and_mixed_text(language, texts):
    assert detect_languages(texts) == [language] * len(texts)


def test_detect_ignores_case_and_encoding_variants():
    su, hi = SENTENCES["su"], SENTENCES["hi"].partition(" ")[2][:22]
    assert detect([su.upper(), unicodedata.normalize("NFD", su), f"12 {su} 🙂"]) == detect([su] * 3)
    assert detect(["स\u095cक बना", "सड\u093cक बना", "सड़\u200cक ब\xadना"]) == detect(["सड़क बना"] * 3)
    assert detect_languages([f"{hi} " * 60_000, "ந" * 5000, su]) == ["hi", "ta", "su"]


def test_detect_confidence_grows_with_evidence():
    word, sentence = detect(["विज्ञान", SENTENCES["hi"]])
    assert 0.3 < word.confidence < 0.95 < sentence.confidence <= 1


@pytest.mark.parametrize(
    ("text", "candidates", "expected"),
    [
        (SENTENCES["mai"], ["Hindi", "en"], "hi"),
        (SENTENCES["mr"], ["hi", "mar_Deva"], "mr"),
        (OTHER_LANGUAGES[0], ["en", "hi"], "en"),
        (SENTENCES["ta"], ["en", "hi"], "und"),
        (SENTENCES["en"], ["sat"], "und"),
        (SENTENCES["hi"], ["brx", "en"], "brx"),
        (SENTENCES["hi"], ["brx", "doi"], "und"),
        ("123", ["en"], "und"),
        (SENTENCES["hi-Latn"], ["en", "hi"], "en"),
        (SENTENCES["hi-Latn"], ["en", "hin_Latn"], "hi-Latn"),
    ],
)
def test_detect_restricts_result_to_candidates(text, candidates, expected):
    assert detect_languages([text], candidates) == [expected]


def test_detect_rejects_string_arguments():
    with pytest.raises(UserError, match="list of texts"):
        detect("hello")
    with pytest.raises(UserError, match="list of languages"):
        detect(["hello"], "en")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=12) | st.sampled_from([*SENTENCES.values(), *NO_EVIDENCE]), max_size=8))
def test_detect_is_independent_of_batch(texts):
    assert detect_languages(texts) == [detect_languages([text])[0] for text in texts]
    assert [word for word, _ in detect_words(" ".join(texts))] == " ".join(texts).split()


# Letters, marks that compose or reorder, ligatures, joiners, digits, and letters whose lowercase is two characters.
DIFFICULT_CHARACTERS = (
    "aEéİǅﬁẞế\u0301\u0323\xad नरड़\u093c\u094d\u0951\u200d কে\u09be\u09d7\u09df اۓ\u0653\u0651\u064eﷺ ந4.\n"
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(DIFFICULT_CHARACTERS, max_size=12), max_size=20))
@example([*SENTENCES.values(), *NO_EVIDENCE, *OTHER_LANGUAGES, "qzxj" * 40, "ﷺ" * 99, "abc" * 16 + "de"])
@example([" ".join(map("".join, product("aeinrst", repeat=4)))])
def test_kernels_give_the_same_results_as_numpy(texts):
    results = []
    for threshold in (math.inf, 0):
        with patch.multiple(detector, _KERNEL_START_CHARACTERS=threshold, _MIN_KERNEL_CHARACTERS=0):
            results.append((detect(texts), detect_words_batch(texts)))
    assert results[0] == results[1]


def test_detect_keeps_every_text_across_blocks(monkeypatch):
    monkeypatch.setattr(detector, "_BLOCK_CHARACTERS", 100)
    assert detect_languages(list(SENTENCES.values())) == list(SENTENCES)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("कल office में 5 बजे, http://a.org/b computerमें", "hi en hi und hi und hi"),
        ("मैं घर जा रहा हूँ और मला खूप झोप आली आहे", "hi hi hi hi hi hi mr mr mr mr mr"),
        ("abdi teu acan tuang and she laughed", "su su su su en en en"),
        (SENTENCES["hi"], " ".join(["hi"] * 12)),
    ],
)
def test_detect_words_labels_code_mixed_text(text, labels):
    assert detect_words(text) == list(zip(text.split(), labels.split(), strict=True))


def test_detect_command_streams_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "fairseq_indic", "detect"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        process.stdin.write(f"{SENTENCES['mr']}\r\n")
        process.stdin.flush()
        assert process.stdout.readline() == "mr\n"
        remaining_output, imports = process.communicate("\n12\u2028\x0c3\nநன்றி")
    assert remaining_output == "und\nund\nta\n"
    assert "numpy" in imports
    assert not any(name in imports for name in ("sklearn", "torch", "numba"))


def test_detect_command_applies_options(cli):
    assert cli("detect", "--words", stdin="कल office\n\n").stdout == "कल/hi office/en\n\n"
    output = cli("detect", "--json", "--words", "--languages", "mr,ta", stdin="कल office\n").stdout
    assert json.loads(output) == {"language": "mr", "confidence": 1, "words": [["कल", "mr"], ["office", "und"]]}
    assert "not a language" in cli("detect", "--languages", "hi,nonsense", status=2).stderr


def test_detect_words_batch_matches_single_calls():
    texts = ["मी आज शाळेत जाणार नाही आहे", "", "मैं आज office नहीं जाऊँगा", " 12 ", "आहे", "a\x1cb", "है"]
    batch_labels = detect_words_batch(texts)
    assert batch_labels == list(map(detect_words, texts))
    assert [batch_labels[0][0], batch_labels[2][2], batch_labels[2][3]] == [
        ("मी", "mr"),
        ("office", "en"),
        ("नहीं", "hi"),
    ]
