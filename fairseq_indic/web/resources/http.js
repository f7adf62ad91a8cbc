// HTTP requests with timeouts. URLs are relative, so that the page also works under a proxy's prefix.

const BASE_TIMEOUT_MS = 30_000;
const TIMEOUT_MS_PER_BYTE = 10; // of the request body: a large model on a CPU translates about 100 bytes a second
const HEALTH_CHECK_MS = 15_000; // both the interval and the timeout

// `isRetryable` means that the same request may succeed later.
export class RequestError extends Error {
  constructor(message, { isRetryable = true, isKeyRequired = false } = {}) {
    super(message);
    Object.assign(this, { isRetryable, isKeyRequired });
  }
}

// Aborts `signal` at a deadline, or earlier if /health doesn't respond. A slow server is thus told from a hung one.
class Watchdog {
  #controller = new AbortController();
  #deadlineTimer;
  #healthTimer;
  signal = this.#controller.signal;

  start(timeoutMs) {
    this.stop();
    this.#deadlineTimer = setTimeout(() => this.#controller.abort(), timeoutMs);
    this.#scheduleHealthCheck();
  }

  stop() {
    clearTimeout(this.#deadlineTimer);
    clearTimeout(this.#healthTimer);
    this.#healthTimer = undefined;
  }

  #scheduleHealthCheck() {
    this.#healthTimer = setTimeout(async () => {
      const timer = (this.#healthTimer = setTimeout(() => this.#controller.abort(), HEALTH_CHECK_MS));
      // A refused connection is no failure: a server that is shutting down still finishes its requests.
      await fetch("health", { signal: this.signal }).catch(() => {});
      clearTimeout(timer);
      if (this.#healthTimer === timer) this.#scheduleHealthCheck();
    }, HEALTH_CHECK_MS);
  }
}

async function createStatusError(response) {
  const { error, keyRequired } = await response.json().catch(() => ({}));
  return new RequestError(error ?? `The server responded with status ${response.status}.`, {
    isRetryable: response.status >= 500 || [408, 429].includes(response.status),
    isKeyRequired: keyRequired,
  });
}

// Sends a GET request, or a POST request if there is a `body`, and returns `read(response, resetTimeout)`.
export async function sendRequest(path, { body, byteCount = 0, signal, read = (response) => response.json() } = {}) {
  const watchdog = new Watchdog();
  watchdog.start(BASE_TIMEOUT_MS + TIMEOUT_MS_PER_BYTE * byteCount);
  try {
    const signals = signal ? [signal, watchdog.signal] : [watchdog.signal];
    const response = await fetch(path, { method: body ? "POST" : "GET", body, signal: AbortSignal.any(signals) });
    if (!response.ok) throw await createStatusError(response);
    return await read(response, () => watchdog.start(BASE_TIMEOUT_MS));
  } catch (error) {
    if (error instanceof RequestError) throw error;
    throw new RequestError(
      watchdog.signal.aborted
        ? "The request timed out: the server isn't responding."
        : "The server can't be reached. Check that it is still running.",
    );
  } finally {
    watchdog.stop();
  }
}

// Yields the objects of a JSON Lines response as they arrive.
export async function* readJsonLines(response, onChunk) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let remainder = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    onChunk();
    const lines = chunk.value.split("\n");
    lines[0] = remainder + lines[0];
    remainder = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
