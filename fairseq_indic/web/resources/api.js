// The API client.

import { readJsonLines, RequestError, sendRequest } from "./http.js";
import { clearMessage, getApiKey, promptForKey, showError } from "./messages.js";

const ENVELOPE_BYTES = 500; // the fields of a request other than its text or file

async function fetchCapabilities() {
  for (;;) {
    try {
      return await sendRequest("capabilities");
    } catch (error) {
      await new Promise((resolve) => showError(error.message, resolve));
    }
  }
}

export const capabilities = await fetchCapabilities();

// Throws if `byteCount` bytes don't fit a request. `subject` names them in the message.
export function checkSize(subject, byteCount) {
  if (byteCount + ENVELOPE_BYTES <= capabilities.maxBodyBytes) return;
  const limit = (capabilities.maxBodyBytes / 1e6).toLocaleString("en", { maximumSignificantDigits: 3 });
  throw new RequestError(`${subject} exceeds the server's limit of ${limit} MB. Send it in parts.`, {
    isRetryable: false,
  });
}

export async function postJson(path, fields, signal) {
  const body = new Blob([JSON.stringify({ ...fields, api_key: getApiKey() })], { type: "application/json" });
  checkSize("The text", body.size);
  return sendRequest(path, { body, byteCount: body.size, signal });
}

// Uploads `file`, calls `onProgress(completed, total)` while it is translated, and returns the response's last line.
export async function postFile(file, fields, signal, onProgress) {
  const body = new FormData();
  const entries = Object.entries({ ...fields, api_key: getApiKey(), progress: "true", segments: "true", file });
  for (const [name, value] of entries) body.append(name, value);
  async function read(response, resetTimeout) {
    for await (const line of readJsonLines(response, resetTimeout)) {
      if (line.error || line.translatedFileUrl) return line;
      onProgress(line.completed, line.total);
    }
    throw new RequestError("The server closed the connection before the document was translated.");
  }
  return sendRequest("translate_file", { body, byteCount: file.size, signal, read });
}

export function reportError(error, onRetry) {
  if (!error.isKeyRequired) return showError(error.message, error.isRetryable ? onRetry : undefined);
  showError(getApiKey() ? "The API key is invalid." : "Enter the server's API key first.");
  promptForKey(onRetry);
}

// Runs one request at a time. A new request aborts the previous one, which the server then cancels.
export class RequestRunner {
  #controller;
  #output;
  #onStateChange;

  // `output` is marked as busy during a request. `onStateChange` is called when one starts or ends.
  constructor(output, onStateChange = () => {}) {
    this.#output = output;
    this.#onStateChange = onStateChange;
  }

  get isBusy() {
    return this.#output.ariaBusy === "true";
  }

  // Also invalidates the pending retry of a failed request.
  abort() {
    this.#controller?.abort();
    this.#setBusy(false);
  }

  // Passes the result of `send(signal)` to `render`, or reports its error and offers to retry.
  async run(send, render) {
    this.#controller?.abort();
    const { signal } = (this.#controller = new AbortController());
    clearMessage();
    this.#setBusy(true);
    let result;
    try {
      result = await send(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.#setBusy(false);
      return reportError(error, () => signal.aborted || this.run(send, render));
    }
    if (signal.aborted) return;
    this.#setBusy(false);
    render(result);
  }

  #setBusy(isBusy) {
    this.#output.ariaBusy = String(isBusy);
    this.#onStateChange();
  }
}
