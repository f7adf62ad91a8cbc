import pytest
from xlsxwriter import Workbook

from fairseq_indic import Glossary, UserError


@pytest.fixture
def read_glossary(tmp_path):
    def write_and_read(*contents):
        paths = [tmp_path / f"terms{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode())
        return Glossary.read(paths)

    return write_and_read


@pytest.fixture
def apply_glossary(make_stub_translator):
    """The stub engine copies its input, so only the terms change."""
    return lambda glossary, text, **options: make_stub_translator(str, **options).translate([text], glossary=glossary)[
        0
    ]


def test_glossary_matches_longest_whole_word_term_ignoring_case(make_stub_translator):
    glossary = Glossary({"bank": "बैंक", "State Bank": "स्टेट बैंक", "Windows 11": "विंडोज़ 11", "example": "x", "5": "x"})
    texts = ["the state  BANK is a bank, no embankment", "Bank", "windows 11 at example.org for 5.5"]
    assert make_stub_translator().translate(texts, glossary=glossary) == [
        "THE स्टेट बैंक IS A बैंक, NO EMBANKMENT",
        "बैंक",
        "विंडोज़ 11 AT example.org FOR 5.5",
    ]


def test_glossary_matches_equivalent_unicode(apply_glossary):
    glossary = Glossary({"\u095bरूर": "surely", "कम": "less"})
    assert apply_glossary(glossary, "ज\u093cरूर काम करो", source="hi", target="en") == "surely काम करो"


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["WHO"], "Who told the WHO who came", "Who told the क who came"),
        (["WHO", "who"], "Who told the WHO", "ख told the क"),
        (["WHO", "TB"], "WHO IS AT RISK OF TB", "WHO IS AT RISK OF ख"),
        (["ART centre"], "the art centre and the ART Centres", "the art centre and the क"),
        (["ASHA"], "Asha met the ASHAs", "Asha met the क"),
        (["AIDS", "aid"], "hearing aids and AIDS", "hearing aids and क"),
        (["COVID-19", "STATE BANK", "PARACETAMOL"], "Covid-19 or state bank or paracetamol", "क or ख or ग"),
        (["vaccine", "therapy", "child"], "vaccines and therapies for children", "क and ख for ग"),
        (["tablet", "tablets"], "a tablet or tablets", "a क or ख"),
        (["mosquito net", "certificate of birth"], "mosquito nets and certificates of birth", "क and ख"),
        (["vaccinate", "log in", "withdraw"], "vaccinating then logged in then withdrew", "क then ख then ग"),
        (["new", "train", "car"], "news of training and caring", "news of training and caring"),
    ],
)
def test_glossary_matches_acronyms_by_case_and_english_inflections(apply_glossary, terms, text, expected):
    assert apply_glossary(Glossary(dict(zip(terms, "कखग", strict=False))), text) == expected


def test_glossary_restricts_verb_forms_by_part_of_speech(read_glossary, apply_glossary):
    glossary = read_glossary("English,Hindi,Part of speech\nbook,किताब,noun\nupload,अपलोड,v.\n")
    assert apply_glossary(glossary, "booked books and uploaded") == "booked किताब and अपलोड"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffPune, India\tपुणे\r\n\r\n",
        '"Pune, India",पुणे\n,\n',
        "Pune, India;पुणे;",
        "Pune, India \t पुणे\npune, india\tपुणे",
        "Pune, India\t\tपुणे\nGoa\tगोवा",
        "पुणे\tPune, India",
        "City names\nPune, India\tपुणे\tin the west\nGoa\tगोवा",
        "T1\tnoun\tPune, India\tपुणे\nT2\tnoun\tGoa\tगोवा",
        'City names,,\nUpdated,2024,\n\nNote,Hindi,English\nnot पूना,पुणे,"Pune, India"\n,,to\n',
        "Word;Meaning\nPune, India;पुणे",
        "Term;Translation;Definition\nPune, India;पुणे;a city",
        "English name;Approved Marathi name;Approved Hindi name\nPune, India;पुणं;पुणे",
        "English;Hindi\nपुणे;Pune, India",
    ],
)
def test_glossary_reads_tables_in_any_layout(read_glossary, apply_glossary, content):
    text = "to Pune, India with a word updated"
    assert apply_glossary(read_glossary(content), text) == "to पुणे with a word updated"


@pytest.mark.parametrize("header", ["English,Hindi", "Term,Translation", "en,हिन्दी"])
def test_glossary_skips_headers_in_concatenated_files(read_glossary, apply_glossary, header):
    glossary = read_glossary(f"{header}\nHindi,हिन्दी\n\ufeff{header}\n\ufeffbank\u200b,बैंक\n")
    assert apply_glossary(glossary, "en term English Hindi bank") == "en term English हिन्दी बैंक"


def test_glossary_reads_the_sheets_and_columns_of_each_direction(tmp_path, apply_glossary):
    sheets = {
        "Read me": [["Owner", "Asha"], ["Use", "internal"]],
        "Medicine": [["Tamil", "English", "Hindi"], ["மாத்திரை", "tablet", "गोली"], ["", "pill", "गोली"]],
        "Marathi": [["Term", "Translation"], ["water", "पाणी"]],
    }
    with Workbook(tmp_path / "terms.xlsx") as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    glossary = Glossary.read(tmp_path / "terms.xlsx")
    assert apply_glossary(glossary, "use a tablet with water") == "use a गोली with water"
    assert apply_glossary(glossary, "a pill or tablet", target="ta") == "a pill or மாத்திரை"
    assert apply_glossary(glossary, "a tablet with water", target="mr") == "a tablet with पाणी"
    assert apply_glossary(glossary, "एक गोली", source="hi", target="en") == "एक tablet"


def test_later_glossary_overrides_earlier(read_glossary, apply_glossary):
    glossary = read_glossary("bank\tबैंक\nloan\tऋण\n", "loan\tकर्ज़\n", "PhonePe\tPhonePe\n")
    assert apply_glossary(glossary, "a bank loan by phonepe") == "a बैंक कर्ज़ by PhonePe"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tक\nc\n", "line 2: expected"),
        ("Goa,गोवा\nPune, India,पुणे\nAgra,आगरा", "line 2: expected"),
        ("a\tक\nA\tख", "line 2: 'A' already has another"),
        ("\n", "no terms"),
        ("English,Hindi\n", "no terms"),
        ("English,Marathi\nwater,पाणी", "no columns for English and Hindi"),
        ("water,நீர்", "no columns for English and Hindi"),
        ("water,पाणी,पानी", "several columns that could be Hindi"),
        ("English,Hindi\nwater,????\nbank,????", "question marks"),
    ],
)
def test_glossary_rejects_invalid_file(read_glossary, apply_glossary, content, message):
    with pytest.raises(UserError, match=message):
        apply_glossary(read_glossary(content), "water")


def test_unlabelled_glossary_is_rejected_where_two_directions_share_its_scripts(read_glossary):
    directions = [("en", "hi"), ("en", "mr")]
    read_glossary("English,Hindi\nwater,पानी", "UPI,UPI").load_directions(directions)
    with pytest.raises(UserError, match="could be en-hi or en-mr"):
        read_glossary("water,पानी").load_directions(directions)
