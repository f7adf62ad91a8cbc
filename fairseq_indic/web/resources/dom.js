// DOM helpers. Text is inserted only as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

export const createClassElement = (tag, className, ...children) =>
  Object.assign(createElement(tag, ...children), { className });

export const createButton = (label, onclick) =>
  Object.assign(createElement("button", label), { type: "button", onclick });

export const formatNumber = (number) => number.toLocaleString("en");
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

// Returns a function that slices `text` by the server's offsets, which count code points.
export function createSlicer(text) {
  if (!/[\u{10000}-\u{10ffff}]/u.test(text)) return (start, end) => text.slice(start, end);
  const characters = [...text];
  return (start, end) => characters.slice(start, end).join("");
}

// Returns `text` as nodes, with each of the sorted code point `ranges` in a <mark>.
export function markRanges(text, ranges) {
  const slice = createSlicer(text);
  const nodes = [];
  let offset = 0;
  for (const [start, end] of ranges) {
    if (start < offset) continue;
    nodes.push(slice(offset, start), createElement("mark", slice(start, end)));
    offset = end;
  }
  return [...nodes, slice(offset)];
}

export const hasCommandModifier = (event) => event.ctrlKey || event.metaKey;

export function submitOnControlEnter(textArea) {
  textArea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && hasCommandModifier(event)) textArea.form.requestSubmit();
  });
}

export function addSubmitHandler(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}
