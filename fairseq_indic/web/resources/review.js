// A SegmentEditor with its panel: the count of doubtful segments, and the details of the selected one.

import { postJson } from "./api.js";
import { findSimilarCorrection, getCorrection, replaceCorrection } from "./corrections.js";
import {
  createButton,
  createClassElement,
  createElement,
  createSlicer,
  formatCount,
  formatNumber,
  getElement,
} from "./dom.js";
import { SegmentEditor } from "./editor.js";
import { getLanguageName, setElementLanguage } from "./languages.js";
import { createTextNodes, getTranslation, hasTagMismatch, isDoubtful, WARNINGS } from "./segments.js";

const ALTERNATIVE_COUNT = 3;
const ALTERNATIVES_DEBOUNCE_MS = 200;
const MAX_ALTERNATIVES_LENGTH = 300; // characters of the source

const createNote = (state, label, ...children) =>
  createElement("li", createClassElement("span", `badge ${state}`, label), " ", ...children);
const createQuote = (text, language) => setElementLanguage(createElement("bdi", text), language);

function createTermNote(segment, { source, target }) {
  return createNote(
    "glossary",
    "glossary",
    createQuote(createSlicer(segment.source)(...source), segment.language),
    " → ",
    createQuote(createSlicer(segment.target)(...target), segment.targetLanguage),
  );
}

function createNotes(segment) {
  const correction = getCorrection(segment);
  const notes = [];
  if (hasTagMismatch(segment)) {
    notes.push(createNote("doubtful", "tags", "Keep each numbered tag of the source: it stands for formatting."));
  }
  if (correction?.target === segment.target) notes.push(createNote("reviewed", "approved", "Kept as translated."));
  else if (correction) {
    notes.push(createNote("reviewed", "corrected", "It was: ", createQuote(segment.target, segment.targetLanguage)));
  } else {
    for (const [code, [label, explanation]] of Object.entries(WARNINGS)) {
      if (segment.warnings.includes(code)) notes.push(createNote("doubtful", label, explanation));
    }
  }
  if (segment.origin === "memory") notes.push(createNote("memory", "memory", "An approved translation."));
  if (segment.origin === "source") {
    notes.push(createNote("source", "unchanged", `Already in ${getLanguageName(segment.targetLanguage)}.`));
  }
  return [...notes, ...segment.terms.map((term) => createTermNote(segment, term))];
}

export class ReviewPanel {
  #parts; // the panel's elements, by their `data-part`
  #noun;
  #alternatives = { texts: [] }; // also the segment that they belong to, and the means to cancel their request

  // Fills `container` with the panel for the editor in `output`. A document's segments are shown beside their sources.
  constructor(output, container, { isDocument = false } = {}) {
    container.append(getElement("review-template").content.cloneNode(true));
    const elements = container.querySelectorAll("[data-part]");
    const parts = Object.fromEntries([...elements].map((element) => [element.dataset.part, element]));
    this.#parts = { ...parts, container, output };
    this.#noun = isDocument ? "segment" : "sentence";
    const editor = (this.editor = new SegmentEditor(output, {
      showsSources: isDocument,
      onChange: () => this.#render(),
    }));
    const editSelected = () => editor.editSegment(editor.selectedIndex);
    parts.previous.onclick = () => editor.editSegment(editor.selectedIndex - 1);
    parts.next.onclick = () => editor.editSegment(editor.selectedIndex + 1);
    parts.nextDoubtful.onclick = () => editor.editNextDoubtful();
    parts.approve.onclick = () => editor.approveSelected() || editSelected();
    parts.revert.onclick = () => this.#applyText(undefined);
    this.#render();
  }

  // A stale translation can be read, but not selected, copied or corrected.
  setStale(isStale) {
    const { container, output } = this.#parts;
    output.classList.toggle("stale", isStale);
    for (const child of [container, ...output.children]) child.inert = isStale;
    if (isStale && getSelection().containsNode(output, true) && !document.activeElement.matches("textarea")) {
      getSelection().removeAllRanges();
    }
  }

  #applyText(text) {
    const { editor } = this;
    document.activeElement.blur(); // Safari leaves the focus in the editor when a button is clicked
    replaceCorrection(editor.selectedSegment, text);
    editor.editSegment(editor.selectedIndex);
  }

  #render() {
    const { segments, selectedIndex, selectedSegment: segment } = this.editor;
    const parts = this.#parts;
    parts.container.hidden = !segment;
    if (segment !== this.#alternatives.segment) this.#requestAlternatives(segment);
    if (!segment) return;
    const doubtfulCount = segments.filter(isDoubtful).length;
    const total = formatCount(segments.length, this.#noun);
    const summary = doubtfulCount ? `${formatNumber(doubtfulCount)} of ${total} doubtful` : `${total}, none doubtful`;
    if (parts.summary.textContent !== summary) parts.summary.textContent = summary; // it is a live region
    parts.position.textContent = `${formatNumber(selectedIndex + 1)} / ${formatNumber(segments.length)}`;
    parts.navigation.hidden = segments.length < 2;
    parts.previous.disabled = selectedIndex === 0;
    parts.next.disabled = selectedIndex === segments.length - 1;
    parts.nextDoubtful.disabled = !doubtfulCount;
    setElementLanguage(parts.source, segment.language).replaceChildren(...createTextNodes(segment, "source"));
    parts.confidence.textContent =
      segment.origin === "model" ? `Model confidence ${Math.floor(100 * segment.confidence)}%` : "";
    parts.notes.replaceChildren(...createNotes(segment));
    parts.approve.hidden = !segment.key || Boolean(getCorrection(segment));
    parts.revert.hidden = !getCorrection(segment);
    this.#renderSuggestions(segment);
  }

  #renderSuggestions(segment) {
    const createItem = (text, ...children) => {
      const button = createButton(createQuote(text, segment.targetLanguage), () => this.#applyText(text));
      return createElement("li", button, ...children);
    };
    const similar = segment.key && !getCorrection(segment) && findSimilarCorrection(segment);
    const items = this.#alternatives.texts
      .filter((text) => ![segment.target, getTranslation(segment)].includes(text))
      .map((text) => createItem(text));
    if (similar) {
      const source = createQuote(similar.source, similar.language);
      items.unshift(createItem(similar.target, createClassElement("small", "note", "Your correction of: ", source)));
    }
    this.#parts.suggestions.replaceChildren(...items);
    this.#parts.suggestions.parentNode.hidden = !items.length;
  }

  #requestAlternatives(segment) {
    clearTimeout(this.#alternatives.timer);
    this.#alternatives.controller?.abort();
    const alternatives = (this.#alternatives = { segment, texts: [], controller: new AbortController() });
    if (segment?.origin !== "model" || segment.source.length > MAX_ALTERNATIVES_LENGTH) return;
    const { source: q, language: source, targetLanguage: target } = segment;
    alternatives.timer = setTimeout(async () => {
      const fields = { q, source, target, alternatives: ALTERNATIVE_COUNT };
      // Alternatives are optional, so a failure is left for the next translation to report.
      const result = await postJson("translate", fields, alternatives.controller.signal).catch(() => undefined);
      alternatives.texts = result?.alternatives ?? [];
      if (alternatives === this.#alternatives) this.#renderSuggestions(segment);
    }, ALTERNATIVES_DEBOUNCE_MS);
  }
}
