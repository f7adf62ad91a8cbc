// Writes corrections as a TMX 1.4 translation memory. Unlike a table, it has no cell that a spreadsheet could evaluate.

import { removeScript } from "./languages.js";
import { TAG } from "./segments.js";

const INVALID_XML_CHARACTERS = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;
const xmlDocument = document.implementation.createDocument(null, null);

function createXmlElement(name, attributes, children = []) {
  const element = xmlDocument.createElement(name);
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
  for (const child of children) element.append(child);
  return element;
}

// Tags become inline codes, which `prepare` removes and `--memory` keeps. <ph> separates words, and <it> doesn't.
function createInlineCode(tag) {
  if (tag.endsWith("/>")) return createXmlElement("ph", {}, [tag]);
  return createXmlElement("it", { pos: tag.startsWith("</") ? "end" : "begin" }, [tag]);
}

function createVariant(language, text) {
  const parts = text.toWellFormed().replace(INVALID_XML_CHARACTERS, " ").trim().split(TAG);
  const content = parts.map((part, index) => (index % 2 ? createInlineCode(part) : part));
  return createXmlElement("tuv", { "xml:lang": language }, [createXmlElement("seg", {}, content)]);
}

// A memory is looked up, and a model is trained, in the language's own script.
function createUnit({ source, nativeSource, language, target, targetLanguage }) {
  const [sourceLanguage, sourceText] = nativeSource ? [removeScript(language), nativeSource] : [language, source];
  return createXmlElement("tu", { srclang: sourceLanguage }, [
    createVariant(sourceLanguage, sourceText),
    createVariant(targetLanguage, target),
  ]);
}

export function formatTmx(corrections) {
  const header = createXmlElement("header", {
    creationtool: "fairseq-indic",
    creationtoolversion: "1",
    segtype: "sentence",
    "o-tmf": "fairseq-indic",
    adminlang: "en",
    srclang: "*all*",
    datatype: "plaintext",
  });
  const body = createXmlElement("body", {}, ["\n", ...corrections.flatMap((item) => [createUnit(item), "\n"])]);
  const root = createXmlElement("tmx", { version: "1.4" }, ["\n", header, "\n", body, "\n"]);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(root)}\n`;
}
