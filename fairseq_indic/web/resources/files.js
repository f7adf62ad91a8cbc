// Choosing, dropping, reading and saving files in the browser.

import { checkSize } from "./api.js";
import { createElement } from "./dom.js";
import { showError } from "./messages.js";

const BYTE_ORDER_MARKS = { "255,254": "utf-16le", "254,255": "utf-16be" };
const OBJECT_URL_LIFETIME_MS = 60_000;
const dropHandlers = new Map(); // by view

async function openFiles(files, onOpen) {
  try {
    if (files.length > 1) throw new Error(`${files.length} files were dropped. Drop one at a time.`);
    if (files.length) await onOpen(files[0]);
  } catch (error) {
    const isUnreadable = error instanceof DOMException;
    showError(isUnreadable ? `${files[0].name} can't be read. If it is a directory, open a file in it.` : error.message);
  }
}

// Calls `onOpen` with a file that is selected with `button`, or dropped anywhere while the button's view is shown.
export function bindFileInput(button, input, onOpen) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    openFiles([...input.files], onOpen);
    input.value = ""; // so that the same file can be selected again
  });
  dropHandlers.set(button.closest("section"), onOpen);
}

const findDropHandler = () => [...dropHandlers].find(([view]) => !view.hidden)?.[1];
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

// By default, the browser would replace the page with the file.
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = findDropHandler() ? "copy" : "none";
  document.body.classList.toggle("dragging", Boolean(findDropHandler()));
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (!hasFiles(event)) return;
  event.preventDefault();
  const onOpen = findDropHandler();
  if (onOpen) openFiles([...event.dataTransfer.files], onOpen);
});

// Returns the content of a plain text file. Throws if it is in another format, or too large to send.
// The message offers `otherSuffixes` as alternatives.
export async function readText(file, otherSuffixes = []) {
  checkSize(file.name, file.size / 2); // UTF-16 can be twice the size of UTF-8
  const bytes = new Uint8Array(await file.arrayBuffer());
  const otherFormats = otherSuffixes.length ? `, or in one of these formats: ${otherSuffixes.join(" ")}` : ".";
  const encodingError = new Error(
    `${file.name} is not plain text in UTF-8. Save it as a .txt file with the encoding UTF-8${otherFormats}`,
  );
  let text;
  try {
    text = new TextDecoder(BYTE_ORDER_MARKS[bytes.slice(0, 2)] ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw encodingError;
  }
  if (/\0|^\{\\rtf|^%PDF/.test(text)) throw encodingError;
  if (!text.trim()) throw new Error(`${file.name} is empty.`);
  checkSize(file.name, new Blob([JSON.stringify(text)]).size);
  return text;
}

export function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}

export const saveText = (text, name, type = "text/plain") =>
  saveBlob(new Blob([text], { type: `${type};charset=utf-8` }), name);
