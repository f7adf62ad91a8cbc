// The Summarise view.

import { capabilities, postJson, RequestRunner } from "./api.js";
import { bindCopyButton } from "./clipboard.js";
import { addSubmitHandler, createElement, getElement, submitOnControlEnter } from "./dom.js";
import { bindFileInput, readText } from "./files.js";
import { TextHistory } from "./history.js";
import {
  createDetectOption,
  getTargets,
  isRomanized,
  populateLanguageSelect,
  setElementLanguage,
  showDetectedLanguage,
} from "./languages.js";
import { clearMessage } from "./messages.js";

const [source, target, length, text, output] = [
  "document-language",
  "summary-language",
  "summary-length",
  "document",
  "summary",
].map(getElement);
const runner = new RequestRunner(output);
const history = new TextHistory({
  textArea: text,
  undoButton: getElement("undo-summary"),
  redoButton: getElement("redo-summary"),
  getState: () => ({ text: text.value }),
  setState(state) {
    text.value = state.text;
    handleOptionChange();
  },
});

function summarize() {
  const fields = { q: text.value, source: source.value, target: target.value, sentences: length.valueAsNumber };
  clearSummary();
  runner.run((signal) => postJson("summarize", fields, signal), render);
}

function clearSummary() {
  runner.abort();
  clearMessage();
  render(undefined);
}

function render(result) {
  const language = result?.translatedSentences ? target.value : result?.language;
  const sentences = result?.translatedSentences ?? result?.sentences ?? [];
  const keywords = new Set(result?.translatedKeywords ?? result?.keywords);
  showDetectedLanguage(source, result?.language);
  setElementLanguage(text, result?.language ?? source.value);
  setElementLanguage(output, language ?? "en").replaceChildren(
    ...sentences.map((sentence) => createElement("p", sentence)),
  );
  setElementLanguage(getElement("keywords"), language).replaceChildren(
    ...[...keywords].map((keyword) => createElement("li", keyword)),
  );
  getElement("copy-summary").disabled = !sentences.length;
}

function handleOptionChange() {
  populateLanguageSelect(target, getTargets(source.value), { firstOption: new Option("The original", "") });
  clearSummary();
  if (text.value.trim()) text.form.requestSubmit();
}

for (const control of [source, target, length]) control.addEventListener("change", handleOptionChange);
text.addEventListener("input", clearSummary);
bindFileInput(getElement("open-document"), getElement("document-file"), async (file) => {
  history.replaceState({ text: await readText(file) });
});
bindCopyButton(getElement("copy-summary"), () => output.innerText);
submitOnControlEnter(text);
addSubmitHandler(text.form, summarize);

const languages = Object.keys(capabilities.languages).filter((code) => !isRomanized(code));
populateLanguageSelect(source, languages, { firstOption: createDetectOption() });
handleOptionChange();
