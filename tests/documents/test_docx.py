import io
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from fairseq_indic import UserError
from tests.documents.conftest import translate_document
from tests.documents.samples import save_to_bytes, write_docx, write_xlsx


def format_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def format_field(code, text):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>' for name in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{format_run(text)}{end}"


def translate_paragraph(content, sources):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    return docx.Document(io.BytesIO(translate_document("a.docx", save_to_bytes(document), sources=sources))).paragraphs[
        0
    ]


def test_runs_keep_their_formatting_and_styles():
    document = docx.Document()
    paragraph = document.add_paragraph("Do ", "List Bullet")
    paragraph.add_run("not").bold = True
    paragraph.add_run(" tou")
    paragraph.add_run("ch it.")
    document.add_table(1, 1).cell(0, 0).text = "Age"
    document.sections[0].header.add_paragraph("Clinic")
    output = translate_document("a.docx", save_to_bytes(document), target="ur", sources=(sources := []))

    assert sources == ["Do <1>not</1> touch it.", "Age", "Clinic"]
    document = docx.Document(io.BytesIO(output))
    paragraph = document.paragraphs[0]
    assert [(run.text, run.bold, run.font.cs_bold, run.font.rtl) for run in paragraph.runs] == [
        ("DO ", None, None, True),
        ("NOT", True, True, True),
        (" TOUCH IT.", None, None, True),
    ]
    assert paragraph.style.name == "List Bullet" and paragraph._p.xpath("w:pPr/w:bidi")
    assert (document.tables[0].cell(0, 0).text, document.sections[0].header.paragraphs[1].text) == ("AGE", "CLINIC")


def test_links_fields_and_bookmarks_do_not_split_sentence():
    content = [
        format_run("see ", '<w:lang w:val="en-GB"/>'),
        '<w:proofErr w:type="spellStart"/><w:bookmarkStart w:id="1" w:name="a"/>',
        f'<w:hyperlink w:anchor="a">{format_run("the guide", "<w:u/>")}</w:hyperlink><w:bookmarkEnd w:id="1"/>',
        format_run(" on page "),
        format_field("PAGE", "iv"),
        "<w:del><w:r><w:delText>kept</w:delText></w:r></w:del>",
        format_run(" or "),
        format_field('HYPERLINK "https://example.org"', "online"),
        format_run(" now"),
    ]
    paragraph = translate_paragraph("".join(content), sources := [])
    assert sources == ["see <1>the guide</1> on page <2/> or <3>online</3> now"]
    assert paragraph.text == "SEE THE GUIDE ON PAGE iv OR ONLINE NOW"
    assert [(run.text, len(run._r.xpath("w:rPr/w:u"))) for run in paragraph.hyperlinks[0].runs] == [("THE GUIDE", 1)]
    assert paragraph._p.xpath(".//@w:fldCharType") == ["begin", "separate", "end"] * 2
    assert len(paragraph._p.xpath(".//w:bookmarkStart | .//w:bookmarkEnd | .//w:delText")) == 3


def test_text_box_is_translated_in_place():
    box = f"<w:r><w:pict><w:txbxContent><w:p>{format_run('inner')}</w:p></w:txbxContent></w:pict></w:r>"
    paragraph = translate_paragraph(f"{box}{format_run('red')}<w:r><w:tab/></w:r>{format_run('blue')}", [])
    assert (paragraph.text, paragraph._p.xpath(".//w:txbxContent//w:t/text()")) == ("RED\tBLUE", ["INNER"])


def replace_part(data, part, content):
    with (
        ZipFile(io.BytesIO(data)) as source,
        ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as output,
    ):
        for name in source.namelist():
            output.writestr(name, content if name == part else source.read(name))
    return buffer.getvalue()


def test_corrupt_package_is_refused():
    data = write_docx(["red"])
    external_entity = '<!DOCTYPE d [<!ENTITY e SYSTEM "other.txt">]><document>&e;</document>'
    size_offset = data.rindex(b"PK\x01\x02") + 24  # the last member's declared size
    for content, message in [
        (b"plain text", "a.docx is corrupt"),
        (write_xlsx(["red"]), "has no Office document"),
        (replace_part(data, "word/document.xml", "<document>"), "part word/document.xml, line 1, is not well-formed"),
        (replace_part(data, "word/document.xml", external_entity), "external entity"),
        (data[:size_offset] + b"\0\0\0\x7f" + data[size_offset + 4 :], "expands to"),
        (data[:size_offset] + b"\1\0\0\0" + data[size_offset + 4 :], "is corrupt"),
    ]:
        with pytest.raises(UserError, match=message):
            translate_document("a.docx", content)
