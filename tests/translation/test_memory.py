import json
import random

import pytest
from rapidfuzz.distance import Levenshtein

from fairseq_indic import TranslationMemory, UserError
from fairseq_indic.translation.output import write_translations


@pytest.fixture
def read_memory(tmp_path):
    def write_and_read(pairs):
        records = [json.dumps({"source": source, "target": target}) for source, target in pairs]
        (tmp_path / "memory.jsonl").write_text("\n".join(records))
        return TranslationMemory.read(tmp_path / "memory.jsonl")

    return write_and_read


def test_stored_texts_lines_and_sentences_bypass_the_engine(make_stub_translator, read_memory):
    memory = read_memory(
        [
            ("Wash your hands.", "पुराना"),
            ("Stop. Look.", "रुको  और देखो!"),
            ("Wash  your hands. ", "हाथ धोइए ।"),
            ("Sit.", ""),
        ]
    )
    translator = make_stub_translator()
    texts = [
        " Wash your\xa0hands.\t",
        "Stop. Look.\n\n- Wash your hands.",
        "Sit. Wash your hands.",
        "wash your hands",
        "",
    ]
    results = translator.translate_with_details(texts, memory=memory)
    assert [(result.text, result.origin) for result in results] == [
        (" हाथ धोइए ।\t", "memory"),
        ("रुको  और देखो!\n\n- हाथ धोइए ।", "memory"),
        ("SIT. हाथ धोइए ।", "model"),
        ("WASH YOUR HANDS", "model"),
        ("", "model"),
    ]
    assert (results[0].confidence, results[0].warnings) == (1, ())
    assert set(translator.engine.inputs) == {"Sit.", "wash your hands"}


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("Take 2 pills for 5 days.", "5 दिन 2 गोली लें।", "Take 5 pills for 2 days.", "2 दिन 5 गोली लें।"),
        ("Pay ₹1,500 by 10:30.", "10:30 तक १५०० रुपये दें।", "Pay ₹250 by 9:15.", "9:15 तक २५० रुपये दें।"),
        ("Wait 5-10 min.", "5 से 10 मिनट रुकें।", "Wait 15-20 min.", "15 से 20 मिनट रुकें।"),
        ("Hi {name}, see %s", "{name}, %s देखें", "Hi {user}, see %d", "{user}, %d देखें"),
        ("Write to a@b.in", "a@b.in को लिखें", "Write to help@c.org", "help@c.org को लिखें"),
        ("Do <b>not</b> go", "<b>मत</b> जाओ", "Do <1>not</1> go", "<1>मत</1> जाओ"),
        ("Take 2 pills.", "दो गोली लें।", "Take 3 pills.", None),
        ("Take 2 pills for 2 days.", "2 दिन 2 गोली लें।", "Take 3 pills for 2 days.", None),
        ("Take 2 pills twice.", "2 गोली 2 बार लें।", "Take 3 pills twice.", None),
        ("Take 5mg now.", "अभी 5 मिलीग्राम लें।", "Take 5ml now.", None),
        ("It is 5 degrees.", "5 डिग्री है।", "It is -5 degrees.", None),
        ("Pay $5 now.", "अभी 5 डॉलर दें।", "Pay ₹5 now.", None),
    ],
)
def test_values_are_replaced_only_where_certain(read_memory, source, target, text, expected):
    assert read_memory([(source, target)]).get_index(("en", "hi")).find_translation(text) == expected


def test_english_noun_is_not_left_in_the_wrong_number(read_memory):
    index = read_memory([("2 दिन रुकें", "Wait 2 days")]).get_index(("hi", "en"))
    assert [index.find_translation(f"{count} दिन रुकें") for count in "१३"] == [None, "Wait 3 days"]


def test_layout_and_tags_of_the_input_are_kept(make_stub_translator, read_memory):
    memory = read_memory([("Wash your hands now", "अपने हाथ\nअभी धोइए"), ("a b", "क ख")])
    texts = ["Wash your hands now", "<1>Wash your</1> hands now", "a\tb", "a\nb"]
    assert make_stub_translator().translate(texts, memory=memory) == [
        "अपने हाथ अभी धोइए",
        "<1>अपने हाथ</1> अभी धोइए",
        "A\tB",
        "A\nB",
    ]


def test_tmx_keeps_placeholders_and_serves_both_directions(make_stub_translator, tmp_path):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    unit = variant("en-US", "Welcome back, <ph>{0}</ph>!") + variant("hi-IN", "<ph>{0}</ph>, स्वागत है!")
    (tmp_path / "memory.tmx").write_text(f"<tmx><body><tu>{unit}</tu></body></tmx>", encoding="utf-8")
    memory = TranslationMemory.read(tmp_path / "memory.tmx")
    assert make_stub_translator().translate(["Welcome back, %s!"], memory=memory) == ["%s, स्वागत है!"]
    reverse = make_stub_translator(source="hi", target="en")
    assert reverse.translate(["{0}, स्वागत है!"], memory=memory) == ["Welcome back, {0}!"]


def test_later_file_overrides_earlier_and_columns_may_be_swapped(make_stub_translator, tmp_path):
    (tmp_path / "old.en").write_text("yes\nno\n")
    (tmp_path / "old.hi").write_text("जी\nनहीं\n", encoding="utf-8")
    (tmp_path / "new.tsv").write_text("हाँ\tyes\n", encoding="utf-8")
    memory = TranslationMemory.read([tmp_path / "old", tmp_path / "new.tsv"])
    assert make_stub_translator().translate(["yes", "no"], memory=memory) == ["हाँ", "नहीं"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("water\tநீர்\n", "is not in English and Hindi"),
        ("English\tMarathi\nwater\tपाणी\n", "are not named English and Hindi"),
        ("English\tHindi\nwater\t\n", "has no pairs"),
        ("English\tHindi\nwater\tपानी\na\tb\tc\n", "line 3, has 3 cells"),
    ],
)
def test_memory_rejects_invalid_file(make_stub_translator, tmp_path, content, message):
    (tmp_path / "memory.tsv").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        make_stub_translator().translate(["water"], memory=TranslationMemory.read(tmp_path / "memory.tsv"))


def test_jsonl_has_near_matches_beside_the_model_translation(make_stub_translator, read_memory, tmp_path):
    memory = read_memory([("Do take this pill.", "यह गोली लें।")])
    lines = [
        "Do not take this pill.",
        "Do take this pill.",
        "Something else entirely.",
        "Sit down first. Do take this pills.",
    ]
    write_translations(make_stub_translator(), [lines], tmp_path / "out", jsonl=True, memory=memory)
    records = list(map(json.loads, (tmp_path / "out").read_text(encoding="utf-8").splitlines()))
    match = {"source": "Do take this pill.", "translation": "यह गोली लें।"}
    assert [(record["origin"], record["near_matches"]) for record in records] == [
        ("model", [match | {"similarity": 0.82}]),  # 1 - 4/22
        ("memory", []),
        ("model", []),
        ("model", [match | {"similarity": 0.95}]),  # 1 - 1/19
    ]
    assert records[0]["translation"] == "DO NOT TAKE THIS PILL."


def test_near_matches_agree_with_exhaustive_search(read_memory):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghij", k=5)) for _ in range(300)]
    sentences = [rng.choices(words, k=rng.randint(5, 20)) for _ in range(2000)]
    sources = list(map(" ".join, sentences))
    queries = [" ".join([*sentence[:2], "other", *sentence[3:]]) for sentence in sentences[::40]]
    matches = read_memory([(source, "क") for source in sources]).find_near_matches(queries, "English", "hi")
    expected = [max(sources, key=lambda source: Levenshtein.normalized_similarity(query, source)) for query in queries]
    assert [match.source for [match] in matches] == expected
