// Copy buttons.

import { showError } from "./messages.js";

const CONFIRMATION_MS = 1500;

// Over plain HTTP, navigator.clipboard is available only on localhost.
function copyByCommand(text) {
  const setData = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  addEventListener("copy", setData);
  const isCopied = document.execCommand("copy");
  removeEventListener("copy", setData);
  return isCopied;
}

export function bindCopyButton(button, getText) {
  button.addEventListener("click", async () => {
    const text = getText();
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      if (!copyByCommand(text))
        return showError("The browser denied access to the clipboard. Select the text instead.");
    }
    button.lastChild.textContent = "Copied";
    setTimeout(() => (button.lastChild.textContent = "Copy"), CONFIRMATION_MS);
  });
}
