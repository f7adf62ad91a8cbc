"""PO, XLIFF, Android resources and JSON."""

import gettext
import shutil
import subprocess

import polib
import pytest

from fairseq_indic import TranslationMemory, UserError
from fairseq_indic.documents.api import translate_bytes
from tests.documents.conftest import make_translator, translate_document

CATALOG = r"""# A comment
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: app.c:1
#| msgid "old"
msgctxt "menu"
msgid "Save _As..."
msgstr ""

msgid "kept"
msgstr  "रखा"

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid ""
"Say \"yes\" to %s and go\n"
"home percent.\n"
msgstr ""

#~ msgid "obsolete"
#~ msgstr ""
"""


def test_po_fills_only_empty_translations():
    output = translate_document("a.pot", CATALOG)
    catalog = polib.pofile(output)
    assert [(entry.msgstr or entry.msgstr_plural, entry.fuzzy) for entry in catalog if not entry.obsolete] == [
        ("SAVE AS (_A)...", True),
        ("रखा", False),
        ({0: "%d FILES", 1: "%d FILES"}, True),  # Hindi's first form also covers 0, which is not "One file"
        ('SAY "YES" TO %s AND GO\nHOME PERCENT.\n', True),
    ]
    assert catalog.metadata["Language"] == "hi"
    assert 'msgstr  "रखा"' in output and output.endswith('#~ msgid "obsolete"\n#~ msgstr ""\n')


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("hi", ["%d FILES"] * 3),
        ("ta", ["%d FILES", "ONE FILE", "%d FILES"]),
        ("sat", ["%d FILES", "ONE FILE", "%d FILES"]),
        ("mai", ["%d FILES", "ONE FILE", "%d FILES"]),
        ("su", ["%d FILES"] * 3),
    ],
)
def test_po_passes_msgfmt_with_plural_forms_of_target(tmp_path, target, expected):
    output = translate_document("a.po", CATALOG, lambda text: text.replace("percent", "%").upper(), target)
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "a.mo", "-"]
    subprocess.run(command, input=output.encode(), check=True, capture_output=True)
    with (tmp_path / "a.mo").open("rb") as file:
        catalog = gettext.GNUTranslations(file)
    assert [catalog.ngettext("One file", "%d files", count) for count in range(3)] == expected


def test_po_keeps_plural_rule_of_existing_translations():
    header = 'msgid ""\nmsgstr "Language: hi_IN\\nPlural-Forms: nplurals=2; plural=n != 1;\\n"\n\n'
    entry = 'msgid "%d item"\nmsgid_plural "%d items"\nmsgstr[0] "%d दिन"\nmsgstr[1] ""\n'
    catalog = polib.pofile(translate_document("a.po", header + entry))
    assert catalog.metadata["Plural-Forms"] == "nplurals=2; plural=n != 1;"
    assert catalog[0].msgstr_plural == {0: "%d दिन", 1: "%d ITEMS"}


def test_xliff_1_adds_targets_with_inline_elements():
    new = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
    template = """<?xml version="1.0"?>
<!-- kept -->
<xliff version="1.2"><file source-language="en-US" target-language="hi-IN"><body>
 <trans-unit id="1">
  <source>go <g id="1">home</g> <x id="2"/> or <bpt id="3">&lt;b&gt;</bpt>stay<ept id="3">&lt;/b&gt;</ept> in</source>{}
  <note>kept</note>
 </trans-unit>
 <trans-unit id="2"><source>yes</source><target>हाँ</target></trans-unit>
 <trans-unit id="3"><source>no</source>{}</trans-unit>
 <group translate="no"><trans-unit id="4"><source>kept</source></trans-unit></group>
</body></file></xliff>
"""
    target = 'GO <g id="1">HOME</g> <x id="2"/> OR <bpt id="3">&lt;b&gt;</bpt>STAY<ept id="3">&lt;/b&gt;</ept> IN'
    assert translate_document("a.xlf", template.format("", '<target state="new">no</target>')) == template.format(
        f"\n  {new}{target}</target>", f"{new}NO</target>"
    )


def test_xliff_2_sets_state_language_and_direction():
    template = (
        '<xliff version="2.0" srcLang="en"{}><file id="f"{}><unit id="1"><segment{}>{}</segment></unit></file></xliff>'
    )
    source = '<source>go <pc id="1">home</pc> <ph id="2"/></source>'
    assert translate_document("a.xlf", template.format("", "", "", source), target="ur") == template.format(
        ' trgLang="ur"',
        ' trgDir="rtl"',
        ' state="translated" subState="mt:needs-review"',
        f'{source}<target>GO <pc id="1">HOME</pc> <ph id="2"/></target>',
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('<string name="a" translatable="false">kept</string><string name="b">@string/a</string>', None),
        ('<color name="a">red</color><!-- kept --><string name="b"/>', None),
        (r"<string>Don\'t go.\nStay %1$s</string>", r"<string>DON\'T GO.\nSTAY %1$s</string>"),
        ("<string>\n  one\n  two\n</string>", "<string>ONE TWO</string>"),
        ('<string>"it\'s "</string>', r"<string>IT\'S\u0020</string>"),
        (r"<string>\u0061 \uD83D\uDE00</string>", "<string>A 😀</string>"),
        ("<string>a <x:g>kept</x:g> &app; <b>b</b></string>", "<string>A <x:g>kept</x:g> &app; <b>B</b></string>"),
        ("<string><![CDATA[a <b>b</b>]]></string>", "<string><![CDATA[A <b>B</b>]]></string>"),
        ("<string-array><item>a</item></string-array>", "<string-array><item>A</item></string-array>"),
    ],
)
def test_android_strings(source, expected):
    template = '<!DOCTYPE resources [\n<!ENTITY app "Name">\n]>\n<resources xmlns:x="urn:x">{}</resources>'
    assert translate_document("strings.xml", template.format(source)) == template.format(expected or source)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("ta", {"one": "AN ITEM", "other": "%d ITEMS"}),
        ("hi", {"one": "%d ITEMS", "other": "%d ITEMS"}),
        ("sat", {"one": "AN ITEM", "two": "%d ITEMS", "other": "%d ITEMS"}),
        ("su", {"other": "%d ITEMS"}),
    ],
)
def test_android_plurals_follow_target(target, expected):
    def format_plurals(items):
        content = "".join(f'\n <item quantity="{quantity}">{text}</item>' for quantity, text in items.items())
        return f"<resources><plurals>{content}\n</plurals></resources>"

    source = format_plurals({"one": "an item", "other": "%d items"})
    assert translate_document("strings.xml", source, target=target) == format_plurals(expected)


def test_json_changes_only_message_values():
    template = '{"@@locale": "%s", "a b":\t["%s", {"@a": {"note": ["kept"]}, "c": "%s $t(a.b) {n}"}, 1.50, null, "%s"]}'
    assert translate_document("a.arb", template % ("en", "x", "y", "z")) == template % ("hi", "X", "Y", "Z")
    extension = '{"a": {"message": "%s", "description": "kept"}}'
    assert translate_document("messages.json", extension % "x") == extension % "X"


@pytest.mark.parametrize("value", ["img/home.png", "./help", "/api/users", "en-US", "DD/MM/YYYY", "EEE, h:mm a"])
def test_path_locale_or_date_pattern_is_not_translated(value):
    template = '["%s", "%s"]'
    output = translate_document("a.json", template % (value, "yes/no"), str.swapcase)
    assert output == template % (value, "YES/NO")


def test_pipe_separated_plural_forms_are_translated_separately(get_sources):
    content = '["no alarms | one alarm | {n} alarms"]'
    assert get_sources("a.json", content) == ["no alarms", "one alarm", "{n} alarms"]
    assert translate_document("a.json", content) == '["NO ALARMS | ONE ALARM | {n} ALARMS"]'


@pytest.mark.parametrize(("translation", "is_fuzzy"), [("%s खोलें", False), ("%1$s खोलें", False), ("खोलें", True)])
def test_memory_translation_without_directive_is_fuzzy(tmp_path, translation, is_fuzzy):
    (tmp_path / "memory.tsv").write_text(f"Open %s\t{translation}\n", encoding="utf-8")
    memory, catalog = TranslationMemory.read(tmp_path / "memory.tsv"), b'#, c-format\nmsgid "Open %s"\nmsgstr ""\n'
    [entry] = polib.pofile(translate_bytes(make_translator(), catalog, "a.po", memory=memory).decode())
    assert (entry.msgstr, entry.fuzzy) == (translation, is_fuzzy)


BOMB = "".join(f'<!ENTITY e{index + 1} "{f"&e{index};" * 10}">' for index in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.po", 'msgid "a"\nmsgstr "b\n', "a.po, line 2, is not a comment"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "a.po, line 4, starts an incomplete entry"),
        ("a.po", 'msgid ""\nmsgstr "Language: ta\\n"\nmsgid "a"\nmsgstr "b"', "target language 'ta'"),
        ("a.json", '{\n"a": "b"\n"c": 1}', "a.json, line 3, is not valid JSON"),
        ("a.xlf", '<?xml version="1.0"?>\n<xliff>\n<file></xliff>', "a.xlf, line 3, is not well-formed"),
        ("a.xlf", '<xliff><file source-language="ta"/></xliff>', "source language 'ta'"),
        ("a.xml", "<project/>", "root element <project>"),
        ("a.xml", '<!DOCTYPE r [<!ENTITY e SYSTEM "other.txt">]><resources>&e;</resources>', "external entity 'e'"),
        ("a.xml", f'<!DOCTYPE r [<!ENTITY e0 "x">{BOMB}]><resources>&e9;</resources>', "not well-formed"),
        ("a.xml", '<!DOCTYPE dataset [<!ENTITY e "x">]><dataset/>', "declares an entity"),
    ],
)
def test_malformed_file_is_refused(name, content, message):
    with pytest.raises(UserError, match=message):
        translate_document(name, content)


def test_po_entry_that_asks_for_a_credit_or_setting_stays_empty():
    entries = (
        'msgid "translator-credits"\nmsgstr ""\n\nmsgid "default:LTR"\nmsgstr ""\n\n'
        'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr ""\n\n'
    )
    output = translate_document("a.po", f'{entries}msgid "Your names"\nmsgstr ""\n')
    assert output.endswith(f'{entries}#, fuzzy\nmsgid "Your names"\nmsgstr "YOUR NAMES"\n')
