"""Request dispatch: size and queue limits, authentication, body parsing, and cancellation on client disconnect."""

import asyncio
import hashlib
import hmac
import logging
import re
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

import webencodings
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import from_json, to_json
from python_multipart import FormParser
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from fairseq_indic.errors import UserError
from fairseq_indic.web.schemas import ApiRequest, Upload
from fairseq_indic.web.settings import ServerSettings

logger = logging.getLogger(__name__)

JSON, FORM, MULTIPART = MEDIA_TYPES = ("application/json", "application/x-www-form-urlencoded", "multipart/form-data")

_MAX_INLINE_PARSE_BYTES = 20_000  # parsing a larger body on the event loop would delay other requests
_DISCONNECT_WATCH_DELAY = 0.05  # seconds; most requests finish sooner, and so never need the watcher task
_MAX_FORM_FIELDS = 100
_LINE_END = re.compile("\r\n?")

type _FormFields = list[tuple[str, bytes | Upload]]


class ApiError(HTTPException):
    """An error whose response has `fields` besides its message."""

    def __init__(self, status: int, message: str, fields: Mapping[str, object]) -> None:
        super().__init__(status, message)
        self.fields = fields


def format_error(error: HTTPException) -> dict[str, object]:
    """Return the response body for `error`, in the format that LibreTranslate's clients expect."""
    return {"error": error.detail, **(error.fields if isinstance(error, ApiError) else {})}


def build_error_response(error: HTTPException) -> JSONResponse:
    """Return the response for `error`."""
    return JSONResponse(format_error(error), error.status_code, error.headers)


def get_schema(handler: Callable[..., Any]) -> type[ApiRequest]:
    """Return the type of the `request` parameter of `handler`."""
    return get_type_hints(handler)["request"]


class ConcurrencyLimiter:
    """Counts waiting and running requests, and rejects those over `limit` with status 429."""

    def __init__(self, limit: int, description: str) -> None:
        self._limit, self._description = limit, description
        self.active_count = 0

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Count one request for the duration of the block."""
        if self.active_count >= self._limit:
            detail = f"The server is busy: its queue is limited to {self._limit:,} {self._description}. Retry shortly."
            raise HTTPException(429, detail, {"Retry-After": "1"})
        self.active_count += 1
        try:
            yield
        finally:
            self.active_count -= 1


class RequestDispatcher:
    """Reads, authenticates and validates POST requests, and calls their handlers."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._key_digest = _hash_key(settings.api_key) if settings.api_key else None
        self.limiter = ConcurrencyLimiter(settings.max_queue, "requests")

    async def dispatch(
        self,
        schema: type[ApiRequest],
        handler: Callable[[Any], Awaitable[Any]],
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        """Parse the request as `schema`, and send the result of `handler`. A UserError becomes status 400."""
        headers = {name: value.decode(errors="replace") for name, value in scope["headers"]}
        self._check_body_size(float(headers.get(b"content-length", 0)))
        with self.limiter.acquire():
            body = await self._read_body(receive)
            arguments = headers.get(b"content-type", ""), body, scope["query_string"]
            is_large = len(body) > _MAX_INLINE_PARSE_BYTES
            fields = await asyncio.to_thread(_parse_fields, *arguments) if is_large else _parse_fields(*arguments)
            self._check_api_key(fields.get("api_key") or headers.get(b"authorization", "").partition(" ")[2])
            try:
                result = await _cancel_on_disconnect(receive, handler(_validate_fields(schema, fields)))
            except UserError as error:
                raise HTTPException(400, str(error)) from None
            if isinstance(result, AsyncGenerator):
                return await _send_json_lines(result, receive, send)
        body = to_json(result)
        response_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", JSON.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": response_headers})
        await send({"type": "http.response.body", "body": body})

    async def _read_body(self, receive: Receive) -> bytes:
        body, timeout = bytearray(), self._settings.body_seconds
        try:
            async with asyncio.timeout(timeout):
                while (message := await receive())["type"] == "http.request":
                    body += message.get("body", b"")
                    self._check_body_size(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            raise HTTPException(408, f"The request body did not arrive within {timeout:g} seconds.") from None
        raise HTTPException(499, "The client disconnected.")

    def _check_body_size(self, byte_count: float) -> None:
        if byte_count > (limit := self._settings.max_body_bytes):
            raise HTTPException(413, f"The request exceeds the limit of {limit:,} bytes. Send the text in parts.")

    def _check_api_key(self, key: object) -> None:
        if self._key_digest and not (isinstance(key, str) and hmac.compare_digest(_hash_key(key), self._key_digest)):
            message = "Invalid API key." if key else "This server requires an API key: send api_key."
            raise ApiError(403, message, {"keyRequired": True})


class DispatchedRoute(APIRoute):
    """A route that FastAPI documents from the endpoint's signature, and that the app's RequestDispatcher handles."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        self._schema, self._takes_connection = get_schema(endpoint), "connection" in endpoint.__annotations__
        self.app = self._dispatch

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = partial(self.endpoint, connection=Request(scope)) if self._takes_connection else self.endpoint
        await scope["app"].state.dispatcher.dispatch(self._schema, handler, scope, receive, send)


async def _send_json_lines(items: AsyncGenerator[object], receive: Receive, send: Send) -> None:
    """Stream `items`. An error before the first has its own status; a later one is the last line."""

    async def send_line(item: object) -> None:
        await send({"type": "http.response.body", "body": to_json(item) + b"\n", "more_body": True})

    async def send_remaining_items() -> None:
        async for item in items:
            await send_line(item)

    async with aclosing(items):
        first_item = await anext(items)
        headers = [(b"content-type", b"application/x-ndjson"), (b"x-accel-buffering", b"no")]  # for nginx
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send_line(first_item)
        try:
            await _cancel_on_disconnect(receive, send_remaining_items())
        except HTTPException as error:
            await send_line(format_error(error))
        except Exception as error:
            await send_line(format_error(report_internal_error(error)))
    await send({"type": "http.response.body"})


def report_internal_error(error: Exception) -> HTTPException:
    """Log the type and traceback of `error`, but not its message, which may quote the request. Return a 500."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s, at:\n%s", type(error).__name__, frames)
    return HTTPException(500, "Internal server error. The server's log has the traceback.")


async def _cancel_on_disconnect[Result](receive: Receive, awaitable: Awaitable[Result]) -> Result:
    """Await `awaitable`, but cancel it and raise status 499 if `receive` reports that the client disconnected."""
    loop, timeout = asyncio.get_running_loop(), asyncio.timeout(None)
    watcher: asyncio.TimerHandle | asyncio.Task[None]

    async def expire_on_disconnect() -> None:
        await receive()  # the body has been read, so only the disconnect message remains
        timeout.reschedule(loop.time())

    def start_watcher() -> None:
        nonlocal watcher
        watcher = loop.create_task(expire_on_disconnect())

    watcher = loop.call_later(_DISCONNECT_WATCH_DELAY, start_watcher)
    try:
        async with timeout:
            return await awaitable
    except TimeoutError:
        if timeout.expired():
            raise HTTPException(499, "The client disconnected.") from None
        raise
    finally:
        watcher.cancel()


def _validate_fields(schema: type[ApiRequest], fields: dict[str, Any]) -> ApiRequest:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_url=False, include_context=False, include_input=False)[0]
        name = f"{first['loc'][0]}" + "".join(f"[{part}]" for part in first["loc"] if isinstance(part, int))
        cause = (
            f"missing {name} parameter"
            if first["type"] == "missing"
            else f"{name}: {first['msg'].removeprefix('Value error, ')}"
        )
        raise HTTPException(400, f"Invalid request: {cause}.") from None


def _hash_key(key: str) -> bytes:
    """Digests have a fixed length, so comparing them does not leak the length of the key."""
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _parse_fields(content_type: str, body: bytes, query: bytes) -> dict[str, Any]:
    """Merge the fields of the query string and of a JSON or form body. Invalid UTF-8 is rejected, not repaired."""
    media_type = content_type.partition(";")[0].strip().lower() or FORM
    if media_type == JSON or body.startswith(b"{"):  # `curl -d` and `fetch` send JSON with another type by default
        return _group_form_fields(_parse_urlencoded(query)) | _parse_json(body)
    if media_type == FORM or not body:
        return _group_form_fields(_parse_urlencoded(query) + _parse_urlencoded(body))
    if media_type == MULTIPART:
        return _group_form_fields(_parse_urlencoded(query) + _parse_multipart(content_type, body))
    raise HTTPException(415, f"The Content-Type must be one of {', '.join(MEDIA_TYPES)}.")


def _decode_text(data: bytes) -> str:
    try:
        return webencodings.decode(data, webencodings.UTF8, "strict")[0]
    except UnicodeDecodeError:
        raise HTTPException(400, "The request is not UTF-8. Send, or save, the text as UTF-8.") from None


def _parse_json(body: bytes) -> dict[str, Any]:
    try:
        fields = from_json(_decode_text(body), allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise HTTPException(400, 'The body must be a JSON object, such as {"q": "Hello"}.')
    return fields


def _group_form_fields(pairs: _FormFields) -> dict[str, Any]:
    """Decode the values, except an uploaded document. A repeated field becomes a list."""
    values: dict[str, list[str | Upload]] = {}
    for name, data in pairs:
        if isinstance(data, bytes) and "\0" in (text := _decode_text(data)):
            raise HTTPException(400, "The request contains a NUL byte. Save the text as plain UTF-8.")
        values.setdefault(name, []).append(_LINE_END.sub("\n", text) if isinstance(data, bytes) else data)
    return {name: texts[0] if len(texts) == 1 else texts for name, texts in values.items()}


def _parse_urlencoded(data: bytes) -> _FormFields:
    if not data:
        return []
    try:  # Latin-1 preserves every byte
        pairs = parse_qsl(data.decode("latin-1"), True, encoding="latin-1", max_num_fields=_MAX_FORM_FIELDS)
    except ValueError:
        raise _build_field_count_error() from None
    return [(name, value.encode("latin-1")) for name, value in pairs]


def _parse_multipart(content_type: str, body: bytes) -> _FormFields:
    pairs: _FormFields = []
    completions = []

    def add_field(name: bytes | None, value: bytes | Upload | None) -> None:
        if len(pairs) == _MAX_FORM_FIELDS:
            raise _build_field_count_error()
        pairs.append(((name or b"").decode("latin-1"), value or b""))

    def add_file(file: Any) -> None:
        data, name = file.file_object.getvalue(), (file.file_name or b"").decode(errors="replace")
        add_field(file.field_name, Upload(name, data) if file.field_name == b"file" else data)

    try:
        parser = FormParser(
            MULTIPART,
            on_field=lambda field: add_field(field.field_name, field.value),
            on_file=add_file,
            on_end=lambda: completions.append(True),
            boundary=parse_options_header(content_type)[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": len(body)},  # so that no upload is written to disk
        )
        parser.write(body)
    except ValueError:
        completions.clear()
    if not completions:
        raise HTTPException(400, "The body is not a complete multipart form with the boundary in its Content-Type.")
    return pairs


def _build_field_count_error() -> HTTPException:
    return HTTPException(400, f"A form may have at most {_MAX_FORM_FIELDS} fields. Send a list of texts as JSON.")
