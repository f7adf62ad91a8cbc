"""For each format, a writer of a list of texts and a reader of their translations, on other libraries than ours."""

import csv
import html
import io
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import docx
import openpyxl
import polib
from markdown_it import MarkdownIt


def save_to_bytes(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def write_markdown(texts):
    return "\n\n".join(re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text) for text in texts).encode()


def read_markdown(data):
    return read_html(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(data.decode()).encode())


def write_html(texts):
    return "".join(f"<p>{html.escape(text)}</p>\n" for text in texts).encode()


def read_html(data):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda name, _: tags.append(name), texts.append
    parser.feed(data.decode())
    assert set(tags) == {"p"}
    return [text for text in texts if text != "\n"]


def write_docx(texts):
    document = docx.Document()
    last_element = document.add_paragraph()
    for text in texts:
        last_element.insert_paragraph_before(text)
    return save_to_bytes(document)


def read_docx(data):
    return [paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs[:-1]]


def write_po(texts):
    catalog = polib.POFile()
    catalog.extend(polib.POEntry(msgctxt=str(index), msgid=text) for index, text in enumerate(texts))
    return str(catalog).encode()


def read_po(data):
    return [entry.msgstr for entry in polib.pofile(data.decode())]


def write_xliff_1(texts):
    units = (f'<trans-unit id="{i}"><source>{html.escape(text)}</source></trans-unit>' for i, text in enumerate(texts))
    return f'<xliff version="1.2"><file source-language="en"><body>{"".join(units)}</body></file></xliff>'.encode()


def write_xliff_2(texts):
    unit = '<unit id="{}"><segment><source>{}</source></segment></unit>'
    units = "".join(unit.format(index, html.escape(text)) for index, text in enumerate(texts))
    namespace = "urn:oasis:names:tc:xliff:document:2.0"
    return f'<xliff xmlns="{namespace}" version="2.0" srcLang="en"><file id="f">{units}</file></xliff>'.encode()


def read_elements(data, path):
    elements = ElementTree.fromstring(data).findall(path)
    assert not any(map(len, elements))
    return [element.text for element in elements]


def write_android(texts):
    escaped = (html.escape(re.sub(r"""[\\'"@?]""", r"\\\g<0>", text)) for text in texts)
    strings = "".join(f'<string name="s{index}">{text}</string>' for index, text in enumerate(escaped))
    return f"<resources>{strings}</resources>".encode()


def read_android(data):
    texts = read_elements(data, "string")
    assert all(re.fullmatch(r"""(?![@?])(?:\\.|[^\\'"])*""", text) for text in texts)
    return [re.sub(r"\\(.)", r"\1", text) for text in texts]


def write_subtitles(texts, header="", separator=","):
    times = [f"{index // 3600:02}:{index // 60 % 60:02}:{index % 60:02}" for index in range(0, 5 * len(texts), 5)]
    cues = (f"{i + 1}\n{times[i]}{separator}000 --> {times[i]}{separator}900\n{text}\n" for i, text in enumerate(texts))
    return (header + "\n".join(cues)).encode()


def read_subtitles(data):
    texts = [block.strip().split("\n", 2)[2] for block in data.decode().removeprefix("WEBVTT\n\n").split("\n\n")]
    assert not any(re.search("<[A-Za-z/]|-->", text) for text in texts)
    return texts


def write_table(texts, delimiter):
    rows = [["id", "English", "Hindi"], *([index, text, ""] for index, text in enumerate(texts))]
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    return buffer.getvalue().encode()


def read_table(data, delimiter):
    cells = [row[2] for row in csv.reader(io.StringIO(data.decode()), delimiter=delimiter)][1:]
    assert not any(re.match(r"[=+@-].", cell) for cell in cells)
    return [re.sub(r"^'(?=[=+@-])", "", cell) for cell in cells]


def write_xlsx(texts):
    workbook = openpyxl.Workbook()
    for row_number, text in enumerate(["English", *texts], 1):
        workbook.active.cell(row_number, 1, text).data_type = "s"
    return save_to_bytes(workbook)


def read_xlsx(data):
    cells = openpyxl.load_workbook(io.BytesIO(data)).active["B"][1:]
    assert all(cell.data_type == "s" for cell in cells)
    return [cell.value for cell in cells]


def write_wmt(texts):
    segments = "".join(f'<seg id="{index}">{html.escape(text)}</seg>' for index, text in enumerate(texts, 1))
    return f'<dataset><doc id="d"><src lang="en"><p>{segments}</p></src></doc></dataset>'.encode()


# By file name. The file "paragraphs" needs its format to be named.
SAMPLES = {
    "page.md": (write_markdown, read_markdown),
    "page.html": (write_html, read_html),
    "leaflet.docx": (write_docx, read_docx),
    "paragraphs": (lambda texts: "\n\n".join(texts).encode(), lambda data: data.decode().split("\n\n")),
    "app.po": (write_po, read_po),
    "version-1.xlf": (write_xliff_1, lambda data: read_elements(data, ".//target")),
    "version-2.xlf": (write_xliff_2, lambda data: read_elements(data, ".//{*}target")),
    "strings.xml": (write_android, read_android),
    "app.json": (
        lambda texts: json.dumps({"menu": {f"key{index}": text for index, text in enumerate(texts)}}).encode(),
        lambda data: list(json.loads(data)["menu"].values()),
    ),
    "film.srt": (
        lambda texts: write_subtitles([re.sub("<|--", "\\g<0>\u2060", text) for text in texts]),
        lambda data: [text.replace("\u2060", "") for text in read_subtitles(data)],
    ),
    "film.vtt": (
        lambda texts: write_subtitles(list(map(html.escape, texts)), "WEBVTT\n\n", "."),
        lambda data: list(map(html.unescape, read_subtitles(data))),
    ),
    "survey.csv": (lambda texts: write_table(texts, ","), lambda data: read_table(data, ",")),
    "survey.tsv": (lambda texts: write_table(texts, "\t"), lambda data: read_table(data, "\t")),
    "survey.xlsx": (write_xlsx, read_xlsx),
    "wmt.xml": (write_wmt, lambda data: read_elements(data, ".//hyp//seg")),
}
