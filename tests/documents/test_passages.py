import pytest

from fairseq_indic.documents.passages import Passage
from fairseq_indic.documents.segments import Kind, Markup
from fairseq_indic.translation.result import Translation

KINDS = {"[": Kind.OPENING, "]": Kind.CLOSING, "$": Kind.WORD, "^": Kind.OBJECT, "@": Kind.ANCHOR, "~": Kind.SOFT_BREAK}


def parse_passage(text):
    return Passage([Markup(KINDS[character], character) if character in KINDS else character for character in text])


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("do [not] press $", ["do <1>not</1> press <2/>"]),
        (" [[Title]] ^", ["Title"]),
        ("[Home] | [About]", ["Home", "About"]),
        ("[do not] [go]", ["<1>do not</1> <2>go</2>"]),
        ("[] Save", ["Save"]),
        ("un[believ]able news", ["<1>unbelievable</1> news"]),
        ("one] two [three", ["one", "two", "three"]),
        ("It works.^ Use it.", ["It works.", "Use it."]),
        ("type <1> here", ["type <1/> here"]),
        ("this sentence is\nwrapped @here", ["this sentence is wrapped here"]),
        ("5 Park Road\nNew Delhi", ["5 Park Road", "New Delhi"]),
        ("the name is %s\nsize: %d", ["the name is %s", "size: %d"]),
        ("{n, plural,\n =0 {none}\n}", ["{n, plural, =0 {none} }"]),
        ("12 [+] 3", []),
    ],
)
def test_segment_sources(text, sources):
    assert [segment.source for segment in parse_passage(text).segments] == sources


@pytest.mark.parametrize(
    ("text", "translation", "expected"),
    [
        (" a [b] $ ", "<2/> <1>B</1> A", " $ [B] A "),
        ("a b~c d", "A B C D E F", "A B C~D E F"),
        ("a b,~c d", "A B, C D E F", "A B,~C D E F"),
        ("a b c d.~e f", "A. B C D E F", "A.~B C D E F"),
        ("a~b~c d e f g h", "A B C", "A~B~C"),
        ("5 m^ of land", "LAND 5 M <1/> OF", "LAND 5 M^ OF"),
        ("a [b] c", "A B C", "A [B] C"),  # as from a translation memory without tags
        ("a [b] c", "A </1>B<1> C", "A [B] C"),
        ("a $ c", "A <1/> <1/> B C", "A $ B C"),
        ("a b", "A\nB\x00<7>", "A B <7>"),
    ],
)
def test_translation_has_each_markup_once(text, translation, expected):
    passage = parse_passage(text)
    passage.segments[0].set_translation(Translation(translation))
    assert "".join(getattr(part, "value", part) for part in passage.get_target()) == expected
