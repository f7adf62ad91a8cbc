// The Translate view for a file: its upload, progress, review and download.

import { capabilities, checkSize, postFile, RequestRunner } from "./api.js";
import { getCorrection } from "./corrections.js";
import { formatNumber, getElement } from "./dom.js";
import { saveBlob } from "./files.js";
import { RequestError, sendRequest } from "./http.js";
import { flipTarget, getPair, setDetectedLanguage } from "./language-pair.js";
import { clearMessage } from "./messages.js";
import { ReviewPanel } from "./review.js";
import { createSegment } from "./segments.js";

const TABLE_SUFFIX = /\.(csv|tsv|xls[xm])$/i;
const [panel, output, progress, status, column] = ["", "-segments", "-progress", "-status", "-column"].map((name) =>
  getElement(`file-panel${name}`),
);
const [cancelButton, restartButton, downloadButton] = ["cancel", "restart", "download"].map((name) =>
  getElement(`${name}-document`),
);
const review = new ReviewPanel(output, getElement("file-review"), { isDocument: true });
const runner = new RequestRunner(output, updateControls);
let file, onOpenOrClose;
let translation; // the fields of the request, its encoded corrections, and the translated file's `name` and `blob`

export const isDocumentOpen = () => Boolean(file);
export const setDocumentListener = (listener) => (onOpenOrClose = listener);
export const DOCUMENT_SUFFIXES = capabilities.fileSuffixes.filter((suffix) => suffix !== ".txt");

export async function openDocument(newFile) {
  checkSize(newFile.name, newFile.size);
  if (!newFile.size) throw new Error(`${newFile.name} is empty.`);
  // A copy, because the file is sent again with the corrections, and may have changed on disk by then.
  setFile(new File([await newFile.arrayBuffer()], newFile.name));
  translateDocument();
  cancelButton.focus();
}

// With `canFlip`, a document that is already in the target language is translated into another.
export function translateDocument(canFlip = true) {
  translation = undefined;
  review.editor.render();
  runner.run(
    (signal) => requestTranslation({ ...getPair(), column: column.value.trim() }, "", signal, canFlip),
    ({ segments, detectedLanguage, ...result }) => {
      const { target } = result.fields;
      translation = result;
      setDetectedLanguage(detectedLanguage?.language);
      review.editor.render({ segments: segments.map((segment) => createSegment(segment, target)), language: target });
      updateControls();
    },
  );
}

// The file is fetched at once, because its address expires.
async function requestTranslation(fields, corrections, signal, canFlip = false) {
  showProgress(0, null);
  const result = await postFile(file, { ...fields, corrections }, signal, showProgress);
  if (result.error && canFlip && flipTarget(result.detectedLanguage?.language)) {
    return requestTranslation({ ...fields, ...getPair() }, corrections, signal);
  }
  if (result.error) throw new RequestError(result.error, { isRetryable: false });
  const path = result.translatedFileUrl.slice(result.translatedFileUrl.lastIndexOf("/download_file/") + 1);
  const blob = await sendRequest(path, { byteCount: file.size, signal, read: (response) => response.blob() });
  const { segments, detectedLanguage, fileName: name } = result;
  return { segments, detectedLanguage, fields, corrections, name, blob };
}

function downloadDocument() {
  const pairs = review.editor.segments.filter(getCorrection).map((item) => [item.source, getCorrection(item).target]);
  const corrections = pairs.length ? JSON.stringify(pairs) : "";
  if (corrections === translation.corrections) return saveBlob(translation.blob, translation.name);
  runner.run(
    (signal) => requestTranslation(translation.fields, corrections, signal),
    ({ blob, name }) => {
      Object.assign(translation, { corrections, blob });
      saveBlob(blob, name);
    },
  );
}

function showProgress(completed, total) {
  if (total) progress.value = completed / total;
  else progress.removeAttribute("value");
  status.textContent = total ? `Translated ${formatNumber(completed)} of ${formatNumber(total)}` : "Reading the file…";
}

function updateControls() {
  const { isBusy } = runner;
  const buttons = [cancelButton, restartButton, downloadButton];
  const shownButton = isBusy ? cancelButton : translation ? downloadButton : restartButton;
  const hadFocus = buttons.includes(document.activeElement);
  for (const button of buttons) button.hidden = button !== shownButton;
  if (hadFocus) shownButton.focus();
  progress.hidden = !isBusy;
  output.hidden = !review.editor.segments.length;
  review.setStale(isBusy);
  if (isBusy) return;
  const emptyNote = output.hidden ? ". It has no untranslated text." : "";
  status.textContent = translation ? `Ready as ${translation.name}${emptyNote}` : "Not translated";
}

function setFile(newFile) {
  file = newFile;
  panel.hidden = !file;
  getElement("text-panel").hidden = Boolean(file);
  getElement("file-name").textContent = file?.name ?? "";
  column.value = "";
  column.parentNode.hidden = !TABLE_SUFFIX.test(file?.name);
  setDetectedLanguage(undefined);
  onOpenOrClose();
}

function discardTranslation() {
  translation = undefined;
  review.editor.render();
  runner.abort();
}

export function closeDocument() {
  discardTranslation();
  clearMessage();
  setFile(undefined);
}

column.addEventListener("input", discardTranslation); // it is that of another column
cancelButton.addEventListener("click", () => runner.abort());
downloadButton.addEventListener("click", downloadDocument);
getElement("close-document").addEventListener("click", closeDocument);
getElement("file").accept = [...capabilities.fileSuffixes, "text/plain"].join();
