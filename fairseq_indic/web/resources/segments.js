// Segments: the sentences of a text, or the paragraphs of a document, each with its translation.

import { getCorrection, getCorrectionKey } from "./corrections.js";
import { createElement, createSlicer, markRanges } from "./dom.js";

// The label and the explanation of each warning code.
export const WARNINGS = {
  negation: ["negation", "A negation may be missing, misplaced or invented."],
  number: ["number", "A number, unit or time differs from the source."],
  name: ["name", "A name or rare word was put back. Check its spelling and position."],
  omission: ["omission", "Words of the source seem to have no translation."],
  untranslated: ["untranslated", "The source was copied or transliterated, not translated."],
  repetition: ["repetition", "Words repeat more than in the source."],
  "low-confidence": ["low\u00a0confidence", "The model is unsure of this translation."],
};
export const TAG = /(<\/?\d+\/?>)/g; // stands for a document's formatting

const shiftRange = ([start, end], offset) => [start - offset, end - offset];

// Adds the correction key. `source` and `target` are texts, and the ranges of `terms` are relative to them.
export const createSegment = (fields, targetLanguage) => ({
  prefix: "",
  terms: [],
  ...fields,
  targetLanguage,
  key: fields.origin === "source" ? undefined : getCorrectionKey(fields.source, targetLanguage),
});

// Resolves the offsets in a /translate response. `prefix` and `suffix` are the layout between and after the sentences.
export function splitTranslation(sourceText, { translatedText, segments }, targetLanguage) {
  const [sliceSource, sliceTarget] = [sourceText, translatedText].map(createSlicer);
  let offset = 0;
  const resolvedSegments = segments.map(({ source, target, terms, ...fields }) => {
    const prefix = sliceTarget(offset, target[0]);
    offset = target[1];
    const relativeTerms = terms.map((term) => ({
      source: shiftRange(term.source, source[0]),
      target: shiftRange(term.target, target[0]),
    }));
    return createSegment(
      { ...fields, prefix, source: sliceSource(...source), target: sliceTarget(...target), terms: relativeTerms },
      targetLanguage,
    );
  });
  return { segments: resolvedSegments, suffix: sliceTarget(offset), language: targetLanguage };
}

export const getTranslation = (segment) => getCorrection(segment)?.target ?? segment.target;

// Returns the nodes of a segment's "source" or "target" `side`, with its glossary terms marked unless it is corrected.
export function createTextNodes(segment, side) {
  const text = side === "target" ? getTranslation(segment) : segment.source;
  const ranges = text === segment[side] ? segment.terms.map((term) => term[side]).sort(([a], [b]) => a - b) : [];
  // In right-to-left text, "</1>" would otherwise be displayed as "<1/>".
  const createTag = (tag) => Object.assign(createElement("span", tag), { className: "tag", dir: "ltr" });
  return markRanges(text, ranges).flatMap((node) =>
    typeof node === "string" ? node.split(TAG).map((part, index) => (index % 2 ? createTag(part) : part)) : node,
  );
}

// Returns whether a correction lacks a formatting tag of the source, or adds one.
export function hasTagMismatch(segment) {
  const listTags = (text) => String((text.match(TAG) ?? []).sort());
  const correction = getCorrection(segment);
  return Boolean(correction) && listTags(correction.target) !== listTags(segment.source);
}

export const isDoubtful = (segment) => (getCorrection(segment) ? hasTagMismatch(segment) : segment.warnings.length > 0);

// Returns a segment's CSS state, and the labels that say the same in words.
export function getStatus(segment) {
  const correction = getCorrection(segment);
  if (hasTagMismatch(segment)) return { state: "doubtful", labels: ["tags"] };
  if (correction)
    return { state: "reviewed", labels: [correction.target === segment.target ? "approved" : "corrected"] };
  const originLabels = [
    ...({ memory: ["memory"], source: ["unchanged"] }[segment.origin] ?? []),
    ...(segment.terms.length ? ["glossary"] : []),
  ];
  const warningLabels = Object.keys(WARNINGS)
    .filter((code) => segment.warnings.includes(code))
    .map((code) => WARNINGS[code][0]);
  return { state: warningLabels.length ? "doubtful" : segment.origin, labels: [...warningLabels, ...originLabels] };
}
