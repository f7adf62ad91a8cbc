// The Translate view's source and target languages.

import { capabilities } from "./api.js";
import { getElement } from "./dom.js";
import {
  createDetectOption,
  findRoute,
  getLanguageName,
  getTargets,
  isRomanized,
  populateLanguageSelect,
  removeScript,
  routes,
  selectLanguage,
  showDetectedLanguage,
} from "./languages.js";

const [sourceSelect, targetSelect] = ["source", "target"].map(getElement);
let detectedLanguage;
let previousTarget; // before the last flip
let chosenTarget; // the last one that the user selected

export const getPair = () => ({ source: sourceSelect.value, target: targetSelect.value });

// Returns the selected source language, or else the detected one.
export const getSourceLanguage = () => (sourceSelect.value === "auto" ? detectedLanguage : sourceSelect.value);

export function setPair({ source, target }) {
  selectLanguage(sourceSelect, source);
  populateLanguageSelect(targetSelect, getTargets(source), { getPivot: (code) => findRoute(source, code)?.via });
  selectLanguage(targetSelect, target);
  showDetectedLanguage(sourceSelect, detectedLanguage);
}

export function setDetectedLanguage(code) {
  detectedLanguage = code;
  showDetectedLanguage(sourceSelect, code);
}

// Selects another target if the detected language `code` is the current one. Returns whether it did.
export function flipTarget(code) {
  const { target } = getPair();
  // Romanized text into its own language is a transliteration, which is kept if the user selected that target.
  if (removeScript(code) !== target || (isRomanized(code) && target === chosenTarget)) return false;
  const newTarget = [previousTarget, "en", ...getTargets(target)].find((candidate) => findRoute(target, candidate));
  if (!newTarget) return false;
  previousTarget = target;
  selectLanguage(targetSelect, newTarget);
  return true;
}

// Returns the reversed pair, or undefined if no model has it.
export function getSwappedPair() {
  const pair = { source: targetSelect.value, target: removeScript(getSourceLanguage()) };
  return findRoute(pair.source, pair.target) && pair;
}

export function describeRoute() {
  const [source, { target }] = [getSourceLanguage(), getPair()];
  if (source === target) return `Already ${getLanguageName(source)}`;
  if (removeScript(source) === target) return "Transliterated";
  const pivot = findRoute(source, target)?.via;
  return pivot ? `Via ${getLanguageName(pivot)}` : "";
}

// Calls `listener` with the select that the user changed.
export function addPairListener(listener) {
  for (const select of [sourceSelect, targetSelect]) {
    select.addEventListener("change", () => {
      if (select === targetSelect) chosenTarget = select.value;
      setPair(getPair());
      listener(select);
    });
  }
}

const sources = new Set(routes.map((route) => route.source));
populateLanguageSelect(sourceSelect, [...sources, ...capabilities.romanizedSources], {
  firstOption: createDetectOption(),
});
setPair({ source: sources.size === 1 ? routes[0].source : "auto", target: routes[0].target });
