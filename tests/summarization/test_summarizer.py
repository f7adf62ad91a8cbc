"""The shipped extractor, on model-written documents."""

import json
import random
import textwrap

import pytest

from fairseq_indic import Translator, UserError, summarize, transliterate

ABSTRACT = [
    "Machine translation has improved greatly over the last ten years.",
    "However, most languages still have very little parallel text.",
    "In this paper we propose a simple method for mining parallel text from radio transcripts.",
    "Experiments on six languages show gains of two points.",
]
NEWS = [
    [
        "Floods on the Brahmaputra river have forced thousands of villagers in Assam from their homes.",
        "The river rose after a week of rain, and the floods now cover eleven districts.",
        "Officials spoke on Tuesday.",
    ],
    [
        "Boats carried villagers to relief camps, where doctors were waiting for them.",
        "One man said that he had never seen anything like it.",
        "Assam suffers floods almost every year when its rivers burst their banks.",
    ],
]
NEWS_TEXT = "\n\n".join(map(" ".join, NEWS))
HINDI = "गंगा नदी में बाढ़ से कई गाँव डूब गए हैं। कल मंगलवार था। नदियों का पानी गाँवों में भर गया और बाढ़ बढ़ती रही। लोग चुप रहे।"


@pytest.mark.parametrize("separator", [" ", "\n", "\n\n"])
def test_summarize_selects_contribution_of_abstract(separator):
    assert summarize(separator.join(ABSTRACT), sentences=1).sentences == [ABSTRACT[2]]


def test_summarize_selects_lead_and_keywords_of_news():
    summary = summarize(NEWS_TEXT, sentences=2, keywords=4)
    assert (summary.language, summary.sentences) == ("en", NEWS[0][:2])
    assert set(summary.keywords) == {"floods", "river", "villagers", "Assam"}


def test_summarize_detects_and_summarizes_hindi():
    summary = summarize(HINDI, sentences=1, keywords=3)
    assert (summary.language, summary.sentences) == ("hi", ["गंगा नदी में बाढ़ से कई गाँव डूब गए हैं।"])
    assert set(summary.keywords) == {"बाढ़", "नदी", "गाँव"}


@pytest.mark.parametrize("width", [40, 60, 72, 100])
def test_segmentation_unwraps_lines(width):
    wrapped = "\r\n\r\n".join(textwrap.fill(" ".join(paragraph), width) for paragraph in NEWS)
    assert summarize(f"Floods in Assam\n\n{wrapped}", sentences=9) == summarize(NEWS_TEXT, sentences=9)


def test_segmentation_unwraps_wide_lines():
    text = " ".join([*ABSTRACT, *NEWS[0], *NEWS[1]])
    assert summarize(textwrap.fill(text, 200), sentences=20) == summarize(text, sentences=20)


def test_segmentation_removes_terminal_controls():
    assert summarize(f"\x1b[32m{NEWS_TEXT}\x1b[0m\x07", sentences=9) == summarize(NEWS_TEXT, sentences=9)


def test_segmentation_treats_unpunctuated_lines_as_sentences():
    lines = [
        "wake me up at seven tomorrow morning",
        "play the latest songs from my playlist",
        "order rice from the usual shop",
    ]
    assert summarize("\n".join(lines)).sentences == lines


def test_segmentation_splits_unpunctuated_text_into_passages():
    transcript = NEWS_TEXT.lower().translate(dict.fromkeys(map(ord, ".,")))
    transcript = " ".join([*transcript.split(), *(f"point{n} follows" for n in range(100))])
    passages = summarize(transcript).sentences
    assert [20 <= len(passage.split()) <= 50 for passage in passages] == [True] * 3
    assert list(map(transcript.index, passages)) == sorted(map(transcript.index, passages))
    assert summarize(f"{transcript}\n\n{NEWS_TEXT}", sentences=9) == summarize(NEWS_TEXT, sentences=9)


def test_segmentation_ends_sentence_after_footnote_reference():
    assert summarize(NEWS_TEXT.replace(".", ".[12]"), sentences=1).sentences == [f"{NEWS[0][0]}[12]"]


def test_segmentation_keeps_list_items():
    list_items = [
        "- budget approved for the new school",
        "• roof repair delayed until March",
        "The chair thanked us all.",
    ]
    assert summarize("\n".join(["Minutes", "* Home", *list_items]), sentences=9).sentences == list_items


def test_keywords_exclude_addresses_and_english_stop_words():
    links = "The floods are at https://www.example.com/a. Floods: me@example.com, https://example.com/b."
    assert summarize(links).keywords == ["floods"]
    assert summarize("ఇది the story of the చేప. ఆ story of the చేప.", "te").keywords == ["story", "చేప"]


@pytest.mark.parametrize("name", ["అనిల్", "అనూ"])
def test_keywords_separate_name_from_common_word_with_same_stem(name):
    story = f"{name} అనే పాప ఉంది. {name} బడికి వెళ్ళింది. {name} చేప చూసింది. {name}కి చేప నచ్చింది."
    keywords = summarize(story, "te").keywords
    assert keywords[:2] == [name, "చేప"]
    assert f"{name}కి" not in keywords


def test_summarize_skips_off_topic_notice():
    notice = "We use cookies to improve your experience. Subscribe today for unlimited access!"
    towns = [
        "Dhubri",
        "Barpeta",
        "Nalbari",
        "Goalpara",
        "Morigaon",
        "Nagaon",
        "Jorhat",
        "Majuli",
        "Dhemaji",
        "Lakhimpur",
    ]
    article = " ".join([NEWS_TEXT, *(f"In {town} the floods reached the camps." for town in towns)])
    assert all(sentence in article for sentence in summarize(f"{notice}\n{article}").sentences)


def test_summarize_skips_redundant_sentences():
    reworded = "Thousands of villagers in Assam were forced from their homes by floods on the Brahmaputra river."
    sentences = summarize(f"{NEWS_TEXT} {reworded} {NEWS_TEXT}", sentences=20).sentences
    assert len(sentences) == 6
    assert (NEWS[0][0] in sentences) != (reworded in sentences)


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("Colour is there. It has color. It has colours.", "color"),
        ("They organise it. We organized it. It is the centre and a center.", "organise centre"),
        ("यह मन्दिर है। वह मंदिर है। कंप्यूटर और कम्प्युटर हैं।", "मंदिर कंप्यूटर"),
        ("Tesla has it. Tesla is in it. Tesla and Tesla have a tesla.", "Tesla"),
    ],
)
def test_keywords_merge_spelling_variants(text, keyword):
    assert set(summarize(text, "en" if text.isascii() else "hi").keywords) == set(keyword.split())


def test_summarize_selects_from_end_of_long_document():
    rng = random.Random(0)
    random_words = ["".join(rng.choices("bdgklmprt", k=7)) for _ in range(6000)]
    topic_words = ["glacier", "moraine", "crevasse", "avalanche", "summit"]
    lines = [f"The {' '.join(rng.sample(random_words, 5))} {rng.choice(topic_words)}." for _ in range(2000)]
    lines[1900] = f"The {' '.join(topic_words)}."
    assert lines[1900] in summarize(" ".join(lines), "en", sentences=1).sentences


@pytest.mark.parametrize(("text", "sentences"), [("", []), ("… !!", []), ("Hello", ["Hello"]), ("It is.", ["It is."])])
def test_summarize_handles_empty_and_minimal_text(text, sentences):
    assert summarize(text).sentences == sentences


@pytest.mark.parametrize(
    ("options", "message"), [({"sentences": -1}, "negative"), ({"target_language": "hi"}, "--model")]
)
def test_summarize_rejects_invalid_options(options, message):
    with pytest.raises(UserError, match=message):
        summarize(NEWS_TEXT, **options)


@pytest.fixture(scope="module")
def model(prepared, tmp_path_factory):
    from fairseq_indic import TrainSettings, train

    directory = tmp_path_factory.mktemp("summaries") / "model"
    train(prepared(), directory, TrainSettings("bayes"))
    return directory


def test_summarize_translates_sentences_and_keywords(model):
    translator = Translator.load(model)
    summary = summarize("He bought a book. Our books are old. The zebra is old.", "en", 1, translator=translator)
    assert summary.translated_sentences == translator.translate(summary.sentences) != summary.sentences
    assert {"किताब", *transliterate(["zebra"], "en", "hi")} <= set(summary.translated_keywords)
    assert summarize("", "en", translator=translator).translated_keywords == []
    with pytest.raises(UserError, match="not Hindi"):
        summarize(HINDI, translator=translator)


def test_summarize_command_reads_html(cli, tmp_path):
    lead = NEWS[0][0].replace("homes", "homes and cafés")
    body = "".join(f"<p>{' '.join(paragraph)}</p>" for paragraph in NEWS).replace(NEWS[0][0], lead)
    page = f"<meta charset=windows-1252><script>floods()</script><ul><li>Home<li>Assam floods</ul><main>{body}</main>"
    page = page.replace("<ul>", "<div>We use cookies to improve your experience of Assam's floods.</div><ul>")
    (tmp_path / "page.html").write_bytes(page.encode("cp1252"))
    output = cli("summarize", tmp_path / "page.html", "--sentences", 1, "--keywords", 1).stdout
    assert output == f"{lead}\n\nKeywords: floods\n"


def test_summarize_command_translates_to_json(cli, model):
    output = cli("summarize", "-", "-l", "en", "--model", model, "--json", "--keywords", 1, stdin="The book.").stdout
    fields = json.loads(output)
    assert "किताब" in fields.pop("translated_sentences")[0]
    original = {"language": "en", "sentences": ["The book."], "keywords": ["book"]}
    assert fields == {**original, "translated_language": "hi", "translated_keywords": ["किताब"]}
