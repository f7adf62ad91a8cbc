// The Search view.

import { capabilities, postJson, RequestRunner } from "./api.js";
import { addSubmitHandler, createButton, createElement, getElement, markRanges } from "./dom.js";
import {
  createDetectOption,
  getLanguageName,
  populateLanguageSelect,
  routes,
  setElementLanguage,
  showDetectedLanguage,
} from "./languages.js";
import { closeReader, openReader } from "./reader.js";

const { indexLanguage } = capabilities;
const [query, source, note, hits] = ["query", "query-language", "search-note", "hits"].map(getElement);
const runner = new RequestRunner(hits);

function search() {
  const fields = { q: query.value, source: source.value };
  closeReader();
  render(undefined); // if the request fails, no hits of an earlier query remain
  runner.run((signal) => postJson("search", fields, signal), render);
}

function render(result) {
  showDetectedLanguage(source, result?.queryLanguage);
  setElementLanguage(query, result?.queryLanguage ?? source.value);
  hits.replaceChildren(...(result?.hits ?? []).map((hit) => createHitItem(hit, result.queryLanguage)));
  const count = result?.hits.length;
  note.textContent = !result ? "" : count ? `The best ${count > 1 ? `${count} matches` : "match"}` : "No match";
  if (result?.translatedQuery && result.queryLanguage !== indexLanguage) {
    note.append(" for ", setElementLanguage(createElement("bdi", result.translatedQuery), indexLanguage));
  }
}

function createHitItem(hit, queryLanguage) {
  const { id, title, snippet, highlights, translatedSnippet } = hit;
  const button = createButton(createElement("bdi", title || id), () => openReader(hit, queryLanguage, button));
  const item = setElementLanguage(
    createElement("li", createElement("h2", button), createElement("p", ...markRanges(snippet, highlights))),
    indexLanguage,
  );
  // The whole card opens the document, unless the click ends a selection.
  item.addEventListener("click", (event) => {
    if (!button.contains(event.target) && getSelection().isCollapsed) button.click();
  });
  if (translatedSnippet) item.append(setElementLanguage(createElement("blockquote", translatedSnippet), queryLanguage));
  if (title && title !== id) item.append(createElement("small", setElementLanguage(createElement("bdi", id))));
  item.className = "card";
  return item;
}

if (indexLanguage) {
  const sources = routes.filter((route) => route.target === indexLanguage).map((route) => route.source);
  populateLanguageSelect(source, [indexLanguage, ...sources], { firstOption: createDetectOption() });
  query.placeholder = `Search the ${getLanguageName(indexLanguage)} documents`;
  source.addEventListener("change", () => query.value.trim() && query.form.requestSubmit());
  addSubmitHandler(query.form, search);
}
