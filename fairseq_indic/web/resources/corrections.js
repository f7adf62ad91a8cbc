// The user's corrections. They are keyed by source text, so they outlive the translation in which they were made.

import { showError, showUndoNotice } from "./messages.js";

const STORAGE_KEY = `corrections-1:${location.pathname}`; // session storage survives a reload, and ends with the tab
const MIN_SIMILARITY = 0.6;

const listeners = [];
const corrections = new Map(readStorage());
let isStorageFull = false;

function readStorage() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    return []; // storage is disabled
  }
}

function commitChanges() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...corrections]));
    isStorageFull = false;
  } catch {
    if (!isStorageFull) showError("The browser can't store the corrections. Download them before you reload the page.");
    isStorageFull = true;
  }
  for (const listener of listeners) listener();
}

export const getCorrectionKey = (source, targetLanguage) =>
  `${targetLanguage} ${source.normalize().trim().replace(/\s+/g, " ")}`;

export const addCorrectionListener = (listener) => listeners.push(listener);
export const getCorrection = ({ key }) => corrections.get(key);
export const listCorrections = () => [...corrections.values()];
export const countUnsavedCorrections = () => listCorrections().filter((correction) => !correction.isSaved).length;

// Stores `target` as the translation of `segment`. A blank `target` removes the correction.
export function setCorrection({ key, source, nativeSource, language, targetLanguage }, target) {
  if (!target?.trim()) corrections.delete(key);
  else corrections.set(key, { key, source, nativeSource, language, targetLanguage, target, isSaved: false });
  commitChanges();
}

// Like `setCorrection`, but offers to undo the loss of an existing correction.
export function replaceCorrection(segment, target) {
  const previous = getCorrection(segment);
  setCorrection(segment, target);
  if (!previous || previous.target === target) return;
  showUndoNotice(`The correction was ${target ? "replaced" : "removed"}.`, () =>
    setCorrection(previous, previous.target),
  );
}

export function markAsSaved(savedCorrections) {
  for (const correction of savedCorrections) correction.isSaved = true;
  commitChanges();
}

// Returns the correction whose source shares the most words with that of `segment`, as after an edit of the source.
export function findSimilarCorrection(segment) {
  const extractWords = (text) => new Set(text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu));
  const words = extractWords(segment.source);
  let [best, bestSimilarity] = [undefined, MIN_SIMILARITY];
  for (const correction of corrections.values()) {
    if (correction.key === segment.key || correction.targetLanguage !== segment.targetLanguage) continue;
    const otherWords = extractWords(correction.source);
    const similarity = (2 * words.intersection(otherWords).size) / (words.size + otherWords.size); // Dice coefficient
    if (similarity >= bestSimilarity) [best, bestSimilarity] = [correction, similarity];
  }
  return best;
}

addEventListener("beforeunload", (event) => countUnsavedCorrections() && event.preventDefault());
