// The message bar and the API key form, which stay in the viewport.

import { addSubmitHandler, getElement } from "./dom.js";

const [bar, text, action, keyForm, key] = ["message", "message-text", "message-action", "key-form", "key"].map(
  getElement,
);
let retryWithKey;

function showMessage(message, className, actionLabel, onAction) {
  text.textContent = message;
  bar.className = message ? className : "";
  action.textContent = actionLabel;
  action.hidden = !onAction;
  action.onclick = () => {
    clearMessage();
    onAction();
  };
}

export const showError = (message, onRetry) => showMessage(message, "error", "Retry", onRetry);
export const showUndoNotice = (message, onUndo) => showMessage(message, "notice", "Undo", onUndo);
export const clearMessage = () => showMessage("", "", "");

// The key is kept only in its input element, never in browser storage.
export const getApiKey = () => key.value;

// Shows the key form, and calls `onSubmit` when a key is entered.
export function promptForKey(onSubmit) {
  retryWithKey = onSubmit;
  if (!keyForm.hidden) return;
  keyForm.hidden = false;
  key.focus();
  key.select();
}

addSubmitHandler(keyForm, () => {
  keyForm.hidden = true;
  clearMessage();
  retryWithKey();
});
getElement("message-close").addEventListener("click", clearMessage);
