// Shows a translation segment by segment, with marks, and lets the user edit each segment in place.

import { setShownSegments } from "./correction-list.js";
import { addCorrectionListener, getCorrection, setCorrection } from "./corrections.js";
import { createClassElement, createElement, hasCommandModifier } from "./dom.js";
import { setElementLanguage } from "./languages.js";
import { createTextNodes, getStatus, getTranslation, isDoubtful } from "./segments.js";

// Segments are grouped in blocks. A block stays one text node until it nears the viewport, so a long text renders fast.
const MIN_BLOCK_SEGMENTS = 50; // a block ends at the next line break
const MAX_BLOCK_SEGMENTS = 400;
const MAX_CLICK_PIXELS = 4; // a pointer that moves further drags

export class SegmentEditor {
  segments = [];
  selectedIndex = 0;
  #suffix = "";
  #blocks = []; // {start, end, element}: the blocks that are still plain text
  #fields = new Map(); // by segment index: the editable elements of the other blocks
  #editedIndex; // undefined unless a segment is being edited
  #correctionBeforeEdit;
  #output;
  #options;
  #observer;

  // With `showsSources`, each segment is a row beside its source. `onChange` follows every selection and correction.
  constructor(output, { showsSources, onChange }) {
    this.#output = output;
    this.#options = { showsSources, onChange };
    this.#observer = new IntersectionObserver(
      (entries) => {
        for (const { isIntersecting, target } of entries) {
          if (isIntersecting) this.#expandBlock(this.#blocks.find((block) => block.element === target));
        }
      },
      { root: output, rootMargin: "100% 0px" },
    );
    const listen = (type, handler) =>
      output.addEventListener(type, (event) => {
        const field = event.target.closest?.(".segment")?.firstChild;
        if (field) handler(Number(field.dataset.index), field, event);
      });
    // A drag selects text, as on any page. A click, or keyboard focus, starts editing.
    let pointerDown;
    output.addEventListener("pointerdown", (event) => (pointerDown = event));
    listen("click", (index, field, { clientX, clientY }) => {
      const isDrag = Math.hypot(clientX - pointerDown?.clientX, clientY - pointerDown?.clientY) > MAX_CLICK_PIXELS;
      const selection = getSelection();
      const hasCaret = field.contains(selection.anchorNode) && field.contains(selection.focusNode);
      if (index === this.#editedIndex || (isDrag && !hasCaret && !selection.isCollapsed)) return;
      this.#startEditing(index, hasCaret);
    });
    listen("focusin", (index, field) => {
      if (field.matches(":focus-visible") && index !== this.#editedIndex) this.#startEditing(index, false);
    });
    listen("focusout", (index, field) => field === document.activeElement || this.#stopEditing(index));
    listen("input", (index, field) => {
      const [segment, text] = [this.segments[index], field.textContent.trim()]; // browsers pad a final line break
      setCorrection(segment, text === segment.target.trim() ? undefined : text);
    });
    listen("keydown", (index, field, event) => index === this.#editedIndex && this.#handleKey(index, event));
    addCorrectionListener(() => {
      for (const index of this.#fields.keys()) this.#updateField(index);
      onChange();
    });
  }

  get selectedSegment() {
    return this.segments[this.selectedIndex];
  }

  // Returns the translation with its corrections.
  getText() {
    return this.segments.map((segment) => segment.prefix + getTranslation(segment)).join("") + this.#suffix;
  }

  render({ segments = [], suffix = "", language = "en" } = {}) {
    const previousKey = this.selectedSegment?.key;
    const previousIndex = previousKey ? segments.findIndex((segment) => segment.key === previousKey) : -1;
    [this.segments, this.#suffix] = [segments, suffix];
    this.selectedIndex = previousIndex >= 0 ? previousIndex : Math.max(0, segments.findIndex(isDoubtful));
    this.#editedIndex = undefined;
    this.#fields.clear();
    this.#observer.disconnect();
    this.#blocks = this.#createBlocks();
    const children = segments.length ? this.#blocks.map((block) => block.element) : suffix ? [suffix] : [];
    setElementLanguage(this.#output, language).replaceChildren(...children);
    this.#getField(0);
    this.#getField(this.selectedIndex);
    setShownSegments(this, segments);
    this.#options.onChange();
  }

  // Edits the segment at `index`, if there is one.
  editSegment(index) {
    if (!this.segments[index]) return;
    this.#startEditing(index, false);
    this.#getField(index).scrollIntoView({ block: "nearest" });
  }

  // Edits the next doubtful segment, wrapping around. Returns whether there is one.
  editNextDoubtful() {
    const laterIndex = this.segments.findIndex((segment, index) => index > this.selectedIndex && isDoubtful(segment));
    const index = laterIndex >= 0 ? laterIndex : this.segments.findIndex(isDoubtful);
    this.editSegment(index);
    return index >= 0;
  }

  approveSelected() {
    const segment = this.selectedSegment;
    if (segment.key && !getCorrection(segment)) setCorrection(segment, segment.target);
    return this.editNextDoubtful();
  }

  #handleKey(index, event) {
    if (event.isComposing || event.keyCode === 229) return; // Enter and Escape belong to the input method
    if (event.key === "Enter" && hasCommandModifier(event)) this.approveSelected();
    else if (event.key === "Enter" && !event.shiftKey) this.editSegment(index + 1);
    else if (event.key === "ArrowDown" && event.altKey) this.editSegment(index + 1);
    else if (event.key === "ArrowUp" && event.altKey) this.editSegment(index - 1);
    else if (event.key === "F8") this.editNextDoubtful();
    else if (event.key === "Escape") this.#cancelEdit(index);
    else return;
    event.preventDefault();
  }

  #startEditing(index, keepsSelection) {
    const [previousField, field] = [this.#fields.get(this.selectedIndex), this.#getField(index)];
    const segment = this.segments[index];
    this.selectedIndex = this.#editedIndex = index;
    this.#correctionBeforeEdit = getCorrection(segment)?.target;
    this.#updateField(index);
    if (segment.key) field.contentEditable = "plaintext-only";
    field.focus({ preventScroll: true });
    if (!keepsSelection) getSelection().collapse(field, field.childNodes.length);
    if (previousField) this.#updateField(Number(previousField.dataset.index));
    this.#options.onChange();
  }

  #stopEditing(index) {
    if (index === this.#editedIndex) this.#editedIndex = undefined;
    const field = this.#fields.get(index);
    field?.removeAttribute("contenteditable");
    field?.replaceChildren(...createTextNodes(this.segments[index], "target"));
  }

  #cancelEdit(index) {
    const segment = this.segments[index];
    this.#stopEditing(index);
    if (getCorrection(segment)?.target !== this.#correctionBeforeEdit)
      setCorrection(segment, this.#correctionBeforeEdit);
    this.#startEditing(index, false);
  }

  #createBlocks() {
    const blocks = [];
    for (let start = 0, end = 1; start < this.segments.length; end++) {
      const isLineEnd = this.#options.showsSources || this.segments[end]?.prefix.includes("\n");
      const maxCount = isLineEnd ? MIN_BLOCK_SEGMENTS : MAX_BLOCK_SEGMENTS;
      if (end < this.segments.length && end - start < maxCount) continue;
      const block = { start, end };
      const text = this.#listContent(block, (index) => getTranslation(this.segments[index]));
      block.element = createClassElement("div", "block", text.join(this.#options.showsSources ? "\n" : ""));
      this.#observer.observe(block.element);
      blocks.push(block);
      start = end;
    }
    return blocks;
  }

  // Returns the nodes of a block. The layout between two blocks is divided after its last line break.
  #listContent({ start, end }, createNode) {
    const splitLayout = (index) => {
      const layout = this.segments[index]?.prefix ?? this.#suffix;
      const offset = index === 0 ? 0 : index === this.segments.length ? layout.length : layout.lastIndexOf("\n") + 1;
      return [layout.slice(0, offset), layout.slice(offset)];
    };
    const nodes = [];
    for (let index = start; index < end; index++) {
      nodes.push(index === start ? splitLayout(start)[1] : this.segments[index].prefix, createNode(index));
    }
    return [...nodes, splitLayout(end)[0]];
  }

  #expandBlock(block) {
    if (!block) return;
    this.#blocks.splice(this.#blocks.indexOf(block), 1);
    this.#observer.unobserve(block.element);
    block.element.replaceChildren(...this.#listContent(block, (index) => this.#createSegmentElement(index)));
  }

  #getField(index) {
    this.#expandBlock(this.#blocks.find(({ start, end }) => start <= index && index < end));
    return this.#fields.get(index);
  }

  #createSegmentElement(index) {
    const segment = this.segments[index];
    const field = Object.assign(createElement("span"), { role: "textbox", spellcheck: false });
    field.dataset.index = index;
    field.ariaLabel = `Translation ${index + 1} of ${this.segments.length}`;
    field.ariaReadOnly = String(!segment.key);
    const element = createClassElement("span", "segment", field);
    this.#fields.set(index, field);
    this.#updateField(index);
    if (!this.#options.showsSources) return element;
    const source = createElement("p", ...createTextNodes(segment, "source"));
    return createClassElement("div", "row", setElementLanguage(source, segment.language), createElement("p", element));
  }

  #updateField(index) {
    const [segment, field] = [this.segments[index], this.#fields.get(index)];
    if (!field) return;
    const { state, labels } = getStatus(segment);
    const label = labels.join(", ");
    const isSelected = index === this.selectedIndex;
    const { dataset, classList } = field.parentNode;
    if (dataset.state !== state || dataset.label !== label) {
      Object.assign(dataset, { state, label });
      field.ariaDescription = state === "doubtful" ? `Doubtful: ${label}` : label;
    }
    const tabIndex = classList.toggle("selected", isSelected) ? "0" : "-1"; // the editor is one tab stop
    if (field.getAttribute("tabindex") !== tabIndex) field.setAttribute("tabindex", tabIndex);
    // Replacing the text that is being edited would move the caret, and end an input method's composition.
    if (index === this.#editedIndex || field.textContent === getTranslation(segment)) return;
    field.replaceChildren(...createTextNodes(segment, "target"));
  }
}
