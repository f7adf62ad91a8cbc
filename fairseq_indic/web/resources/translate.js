// The Translate view for text. A file with formatting goes to document.js.

import { postJson, RequestRunner } from "./api.js";
import { bindCopyButton } from "./clipboard.js";
import {
  closeDocument,
  DOCUMENT_SUFFIXES,
  isDocumentOpen,
  openDocument,
  setDocumentListener,
  translateDocument,
} from "./document.js";
import { addSubmitHandler, getElement, submitOnControlEnter } from "./dom.js";
import { bindFileInput, readText, saveText } from "./files.js";
import { TextHistory } from "./history.js";
import {
  addPairListener,
  describeRoute,
  flipTarget,
  getPair,
  getSourceLanguage,
  getSwappedPair,
  setDetectedLanguage,
  setPair,
} from "./language-pair.js";
import { getLanguageName, setElementLanguage } from "./languages.js";
import { clearMessage } from "./messages.js";
import { ReviewPanel } from "./review.js";
import { splitTranslation } from "./segments.js";

const DEBOUNCE_MS = 250; // after the last keystroke
const MAX_SHORT_TEXT_LENGTH = 160; // characters; a longer text gets a smaller font, and isn't announced
const MAX_LIVE_TEXT_LENGTH = 5000; // a longer text is translated on request, not while typing
const MAX_EDITABLE_FILE_LENGTH = 100_000; // a longer text file is translated as a document, with progress

const [text, output, swap] = ["text", "translation", "swap"].map(getElement);
const review = new ReviewPanel(output, getElement("review"));
const runner = new RequestRunner(output, updateControls);
const history = new TextHistory({
  textArea: text,
  undoButton: getElement("undo"),
  redoButton: getElement("redo"),
  getState: () => ({ text: text.value, fileName, pair: getPair() }),
  setState(state) {
    [text.value, fileName] = [state.text, state.fileName];
    setPair(state.pair);
    translate();
  },
});
let debounceTimer, fileName;
let shownRequest; // the request whose result is in `output`

const createRequest = () => ({ q: text.value, ...getPair() });
const isResultCurrent = () =>
  Boolean(shownRequest) && Object.entries(createRequest()).every(([name, value]) => shownRequest[name] === value);

// With `canFlip`, a text that is already in the target language is translated into another.
function translate(canFlip = true) {
  cancelDebounce();
  const request = createRequest();
  if (!request.q.trim()) return clearResult();
  runner.run(
    (signal) => postJson("translate", { ...request, segments: true }, signal),
    (result) => {
      const language = result.detectedLanguage?.language;
      setDetectedLanguage(language);
      if (canFlip && flipTarget(language)) return translate(false);
      shownRequest = request;
      review.editor.render(splitTranslation(request.q, result, request.target));
      announceResult();
      updateControls();
    },
  );
}

function cancelDebounce() {
  clearTimeout(debounceTimer);
  debounceTimer = undefined;
}

function clearResult() {
  shownRequest = undefined;
  setDetectedLanguage(undefined);
  review.editor.render();
  announceResult();
  runner.abort();
}

function announceResult() {
  const translation = text.value.length <= MAX_SHORT_TEXT_LENGTH ? review.editor.getText() : "";
  setElementLanguage(getElement("announcement"), output.lang).textContent = translation;
}

function updateControls() {
  const isCurrent = isResultCurrent();
  const isStale = Boolean(shownRequest) && !isCurrent;
  const isLive = text.value.length <= MAX_LIVE_TEXT_LENGTH;
  const sourceLanguage = getSourceLanguage();
  setElementLanguage(text, sourceLanguage);
  text.form.classList.toggle("long", text.value.length > MAX_SHORT_TEXT_LENGTH);
  review.setStale(isStale || runner.isBusy);
  getElement("stale").hidden = !isStale;
  getElement("route").textContent = isCurrent ? describeRoute() : "";
  getElement("copy").disabled = getElement("save").disabled = !isCurrent;
  getElement("clear").hidden = !text.value;
  // A short text needs the button only after a failure.
  const isPending = runner.isBusy || debounceTimer !== undefined;
  getElement("translate-button").hidden = isPending || (isLive && (isCurrent || !text.value.trim()));
  getElement("cancel").hidden = isLive || !runner.isBusy;
  swap.disabled = isDocumentOpen() || !getSwappedPair();
  swap.title =
    sourceLanguage && !getSwappedPair()
      ? `There is no model from ${getLanguageName(getPair().target)} into ${getLanguageName(sourceLanguage)}`
      : "Swap";
}

function handleInput() {
  cancelDebounce();
  clearMessage();
  if (!text.value.trim()) return clearResult();
  if (text.value.length <= MAX_LIVE_TEXT_LENGTH) debounceTimer = setTimeout(translate, DEBOUNCE_MS);
  runner.abort();
}

async function openFile(file) {
  if (DOCUMENT_SUFFIXES.some((suffix) => file.name.toLowerCase().endsWith(suffix))) return openDocument(file);
  const content = await readText(file, DOCUMENT_SUFFIXES);
  if (content.length > MAX_EDITABLE_FILE_LENGTH) {
    return openDocument(new File([content], file.name.replace(/(\.txt)?$/i, ".txt")));
  }
  if (isDocumentOpen()) closeDocument();
  history.replaceState({ text: content, fileName: file.name });
}

swap.addEventListener("click", () => {
  const newText = isResultCurrent() ? review.editor.getText() : text.value;
  history.replaceState({ text: newText, fileName: undefined, pair: getSwappedPair() });
});
getElement("clear").addEventListener("click", () => {
  clearMessage();
  history.replaceState({ text: "", fileName: undefined });
  text.focus();
});
getElement("cancel").addEventListener("click", () => {
  runner.abort();
  getElement("translate-button").focus();
});
getElement("save").addEventListener("click", () => {
  saveText(review.editor.getText(), `${fileName?.replace(/\.[^.]*$/, "") ?? "translation"}.${shownRequest.target}.txt`);
});
addPairListener((select) => (isDocumentOpen() ? translateDocument : translate)(select.id === "source"));
setDocumentListener(() => {
  cancelDebounce();
  runner.abort();
  if (isDocumentOpen()) return;
  text.focus();
  translate();
});
addSubmitHandler(text.form, () => (isDocumentOpen() ? translateDocument() : translate()));
bindFileInput(getElement("open"), getElement("file"), openFile);
bindCopyButton(getElement("copy"), () => review.editor.getText());
submitOnControlEnter(text);
text.addEventListener("input", handleInput);
handleInput(); // the browser may have restored the text
