import pytest

from fairseq_indic import UserError
from tests.documents.conftest import translate_document


def format_srt(*texts):
    return "\n".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n" for n, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    ("cues", "sources"),
    [
        (["<i>You should not</i>", "<i>go to work.</i>", "Rest."], ["You should not go to work.", "Rest."]),
        (["{\\an8}- Are you ill?\n- No"], ["Are you ill?", "No"]),
        (["If you are\nill,", "Asha will come."], ["If you are ill, Asha will come."]),
        (
            ["Chapter One", "Hello", "[door closes]", "who is it"],
            ["Chapter One", "Hello", "[door closes]", "who is it"],
        ),
    ],
)
def test_sentence_is_translated_whole(get_sources, cues, sources):
    assert get_sources("a.srt", format_srt(*cues)) == sources
    assert translate_document("a.srt", format_srt(*cues)).casefold() == format_srt(*cues).casefold()


@pytest.mark.parametrize(
    ("translation", "cues"),
    [("क ख ग घ ङ च", ["<i>क ख ग घ</i>", "<i>ङ च</i>"]), ("क", ["<i>क</i>", "<i>क</i>"])],
)
def test_translation_is_distributed_among_cues(translation, cues):
    assert translate_document("a.srt", format_srt("<i>a b</i>", "<i>c</i>"), lambda _: translation) == format_srt(*cues)


def test_webvtt_keeps_metadata_and_marks_direction():
    template = (
        "WEBVTT\nLanguage: {}\n\nNOTE kept\n\nSTYLE\n::cue {{ color: red }}\n\n"
        "intro\n00:01.000 --> 00:02.000 line:0\n{}\n\n00:02.000 --> 00:03.000\n{}\n"
    )
    source = template.format("en", "<v Asha>tea &amp; <c.loud>toast</c>", "<v Asha>for blue")
    assert translate_document("a.vtt", source, target="ur") == template.format(
        "ur", "\u200f<v Asha>TEA &amp; <c.loud>TOAST</c>", "\u200f<v Asha>FOR BLUE"
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.srt", format_srt("red") + "\n2\n00:00:02,000 -> 00:00:03,000\nblue\n", "line 6, is not a cue timing"),
        ("a.srt", "just text", "line 1, is not a cue timing"),
        ("a.vtt", format_srt("red"), "line 1, is not the signature"),
    ],
)
def test_malformed_subtitles_are_refused(name, content, message):
    with pytest.raises(UserError, match=message):
        translate_document(name, content)
