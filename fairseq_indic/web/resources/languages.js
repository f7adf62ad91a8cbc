// Language selects, and the `lang` and `dir` attributes of text.

import { capabilities } from "./api.js";

export const { routes } = capabilities;
export const removeScript = (code) => code?.replace(/-Latn$/, ""); // romanized Hindi is hi-Latn
export const isRomanized = (code) => code !== removeScript(code);
export const getLanguageName = (code) =>
  (capabilities.languages[removeScript(code)]?.name ?? code) + (isRomanized(code) ? " in Latin letters" : "");
export const findRoute = (source, target) =>
  routes.find((route) => route.source === removeScript(source) && route.target === target);

// Returns the languages that `source`, which may be "auto" or romanized, can be converted into.
export function getTargets(source) {
  const availableRoutes = routes.filter((route) => source === "auto" || route.source === removeScript(source));
  return [...availableRoutes.map((route) => route.target), ...(isRomanized(source) ? [removeScript(source)] : [])];
}

export function setElementLanguage(element, code) {
  const language = capabilities.languages[removeScript(code)];
  element.lang = language ? code : ""; // empty means "unknown"
  element.dir = isRomanized(code) ? "ltr" : (language?.direction ?? "auto");
  return element;
}

// Returns the autonym, if the browser has locale data for `code`.
function getNativeName(code) {
  if (isRomanized(code) || !Intl.DisplayNames.supportedLocalesOf(code).length) return undefined;
  return new Intl.DisplayNames(code, { type: "language", fallback: "none" }).of(code);
}

// Lists `codes` by name after `firstOption`, and keeps the selection if it is still an option.
export function populateLanguageSelect(select, codes, { firstOption, getPivot } = {}) {
  const selectedCode = select.value;
  const options = [...new Set(codes)]
    .sort((a, b) => getLanguageName(a).localeCompare(getLanguageName(b)))
    .map((code) => {
      const nativeName = getNativeName(code);
      const name =
        nativeName && nativeName !== getLanguageName(code)
          ? `${getLanguageName(code)} · \u2068${nativeName}\u2069`
          : getLanguageName(code);
      return new Option(getPivot?.(code) ? `${name} (via ${getLanguageName(getPivot(code))})` : name, code);
    });
  select.replaceChildren(...(firstOption ? [firstOption] : []), ...options);
  selectLanguage(select, selectedCode);
}

export function selectLanguage(select, code) {
  if ([...select.options].some((option) => option.value === code)) select.value = code;
}

export const createDetectOption = () => new Option("Detect language", "auto");

export function showDetectedLanguage(select, code) {
  const isDetected = select.value === "auto" && removeScript(code) in capabilities.languages;
  select.options[0].text = isDetected ? `${getLanguageName(code)} (detected)` : "Detect language";
}
