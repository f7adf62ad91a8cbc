// The panel that lists every correction, and downloads them.

import {
  addCorrectionListener,
  countUnsavedCorrections,
  listCorrections,
  markAsSaved,
  replaceCorrection,
} from "./corrections.js";
import { createButton, createClassElement, createElement, formatCount, formatNumber, getElement } from "./dom.js";
import { saveText } from "./files.js";
import { setElementLanguage } from "./languages.js";
import { formatTmx } from "./tmx.js";

const [panel, details, list] = ["corrections", "correction-details", "correction-list"].map(getElement);
const keysByEditor = new Map();

const isInUse = (correction) => [...keysByEditor.values()].some((keys) => keys.has(correction.key));

// Records the segments that `editor` shows, so that a correction that applies to none can be pointed out.
export function setShownSegments(editor, segments) {
  keysByEditor.set(editor, new Set(segments.map((segment) => segment.key)));
  render();
}

function createItem(correction) {
  const removeButton = createButton("Remove", () => {
    details.firstElementChild.focus();
    replaceCorrection(correction, undefined);
  });
  removeButton.ariaLabel = `Remove the correction of: ${correction.source}`;
  return createElement(
    "li",
    setElementLanguage(createElement("p", correction.source), correction.language),
    setElementLanguage(createElement("p", correction.target), correction.targetLanguage),
    removeButton,
    ...(isInUse(correction) ? [] : [createClassElement("small", "note", "Not in the current text")]),
  );
}

function render() {
  const corrections = listCorrections();
  const unusedCount = corrections.filter((correction) => !isInUse(correction)).length;
  const unsavedCount = countUnsavedCorrections();
  panel.hidden = !corrections.length;
  getElement("correction-count").textContent = formatCount(corrections.length, "correction");
  getElement("correction-note").textContent = [
    unsavedCount ? `${formatNumber(unsavedCount)} not downloaded yet` : "All downloaded",
    ...(unusedCount ? [`${formatNumber(unusedCount)} not in the current text`] : []),
  ].join(" · ");
  list.replaceChildren(...(details.open ? corrections.map(createItem) : []));
}

getElement("download-corrections").addEventListener("click", () => {
  const corrections = listCorrections();
  saveText(formatTmx(corrections), "corrections.tmx", "application/x-tmx+xml");
  markAsSaved(corrections);
});
details.addEventListener("toggle", render);
addCorrectionListener(render);
render();
