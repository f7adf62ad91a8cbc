"""Protection from other sites' pages, and keeping keys, download tokens and user text out of access logs."""

import ipaddress
import logging
import re
import socket
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairseq_indic.web.dispatch import build_error_response, report_internal_error
from fairseq_indic.web.settings import ServerSettings

_DOWNLOAD_PREFIX = "/download_file/"
_DOWNLOAD_ADDRESS = re.compile(f"(?<={_DOWNLOAD_PREFIX}).*")
# Trusted Types make the browser reject any string that a script tries to insert as markup.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class SecurityMiddleware:
    """Rejects unknown hosts and cross-origin requests, adds security headers, and keeps secrets out of logs."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._allowed_hosts = frozenset(map(str.lower, (settings.host, socket.gethostname(), *settings.allowed_hosts)))
        self._allowed_origins = frozenset(origin.encode() for origin in settings.allowed_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["query_string"] or _DOWNLOAD_PREFIX in scope["path"]:
            # A server that hosts this app writes its access log from the scope that it passed.
            scope, host_scope = dict(scope), scope
            host_scope["query_string"] = b""
            host_scope["path"] = _redact_target(scope["path"])
            host_scope["raw_path"] = quote(host_scope["path"]).encode()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        if reason := self._get_rejection_reason(dict(scope["headers"])):
            return await build_error_response(HTTPException(403, reason))(scope, receive, send_with_headers)
        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            await build_error_response(report_internal_error(error))(scope, receive, send_with_headers)

    def _get_rejection_reason(self, headers: dict[bytes, bytes]) -> str | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not _is_allowed_host(host, self._allowed_hosts):
            return "The Host header is not allowed. Start the server with --allow-host NAME."
        if origin is None or origin in self._allowed_origins or origin.partition(b"://")[2] == host:
            return None
        if headers.get(b"sec-fetch-site") == b"same-origin":  # behind a proxy that rewrites Host
            return None
        return "The Origin header is not allowed. Start the server with --allow-origin ORIGIN."


@lru_cache(maxsize=64)
def _is_allowed_host(host: bytes, allowed_hosts: frozenset[str]) -> bool:
    """Prevent DNS rebinding. Another site can control a domain name, but not an IP address or a name without dots."""
    try:
        name = urlsplit("//" + host.decode("ascii")).hostname or ""
        is_allowed_name = "." not in name or name in allowed_hosts or name.endswith(".localhost")
        return is_allowed_name or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def redact_access_logs() -> None:
    """Redact uvicorn's access log, for requests that the host application rejects, redirects or copies first."""
    logging.getLogger("uvicorn.access").addFilter(_redact_record)  # a filter is added only once


def _redact_record(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(_redact_target(item) if isinstance(item, str) else item for item in record.args)
    return True


def _redact_target(target: str) -> str:
    """Return a request's path and query without a download token, and without the query if it has an API key."""
    path, _, query = target.partition("?")
    return _DOWNLOAD_ADDRESS.sub("-", path if "api_key=" in unquote(query) else target)
