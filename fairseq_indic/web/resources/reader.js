// The whole document of a search hit, with its translation on request.

import { postJson, RequestRunner } from "./api.js";
import { bindCopyButton } from "./clipboard.js";
import { addSubmitHandler, getElement, markRanges } from "./dom.js";
import { findRoute, getTargets, populateLanguageSelect, selectLanguage, setElementLanguage } from "./languages.js";
import { clearMessage } from "./messages.js";
import { ReviewPanel } from "./review.js";
import { splitTranslation } from "./segments.js";

const [panel, title, text, output, target] = ["", "-title", "-text", "-translation", "-target"].map((name) =>
  getElement(`reader${name}`),
);
const review = new ReviewPanel(output, getElement("reader-review"));
const runner = new RequestRunner(output, updateControls);
let shownDocument, opener, chosenTarget;

function updateControls() {
  const hasTranslation = output.hasChildNodes();
  getElement("reader-copy").disabled = !hasTranslation;
  output.parentNode.hidden = !runner.isBusy && !hasTranslation;
}

function setOpen(isOpen) {
  panel.hidden = !isOpen;
  getElement("search-results").hidden = isOpen;
  review.editor.render();
  runner.abort();
}

// Returns the code point ranges of the hit's highlights in the whole text.
function locateHighlights(content, { snippet, highlights }) {
  const [leadingEllipsis] = snippet.match(/^…?\s*/);
  const index = content.replaceAll("\n", " ").indexOf(snippet.slice(leadingEllipsis.length).replace(/\s*…$/, ""));
  if (index < 0) return [];
  const offset = [...content.slice(0, index)].length - leadingEllipsis.length;
  return highlights.map((range) => range.map((bound) => bound + offset));
}

// Shows the document of `hit` in place of the results. `button` gets the focus back when it closes.
export function openReader(hit, queryLanguage, button) {
  runner.run(
    (signal) => postJson("document", { id: hit.id }, signal),
    (result) => {
      [shownDocument, opener] = [result, button];
      const { language } = result;
      setElementLanguage(title, language).textContent = result.title || result.id;
      setElementLanguage(text, language).replaceChildren(
        ...markRanges(result.text, locateHighlights(result.text, hit)),
      );
      populateLanguageSelect(target, getTargets(language), { getPivot: (code) => findRoute(language, code)?.via });
      for (const code of ["en", queryLanguage, chosenTarget]) selectLanguage(target, code);
      target.form.hidden = !target.length;
      setOpen(true);
      title.focus();
      text.scrollTop = 0;
      text.querySelector("mark")?.scrollIntoView({ block: "nearest" });
    },
  );
}

export const closeReader = () => setOpen(false);

function translate() {
  const fields = { q: shownDocument.text, source: shownDocument.language, target: target.value, segments: true };
  review.editor.render();
  runner.run(
    (signal) => postJson("translate", fields, signal),
    (result) => {
      review.editor.render(splitTranslation(fields.q, result, fields.target));
      updateControls();
    },
  );
}

target.addEventListener("change", () => {
  chosenTarget = target.value;
  if (!output.parentNode.hidden) translate();
});
addSubmitHandler(target.form, translate);
getElement("reader-close").addEventListener("click", () => {
  clearMessage();
  closeReader();
  opener.focus();
});
bindCopyButton(getElement("reader-copy"), () => review.editor.getText());
