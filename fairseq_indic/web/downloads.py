"""Translated files that wait to be downloaded: in bounded memory, under a random token, for a limited time."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_ENTRY_OVERHEAD_BYTES = 1_000  # so that the limit also bounds the number of tiny files


@dataclass
class _StoredFile:
    name: str
    data: bytes
    expiry_time: float
    is_downloaded: bool = False


class DownloadStore:
    """Holds files for `lifetime_seconds`, within `max_bytes`. It is used only on the event loop."""

    def __init__(self, max_bytes: int, lifetime_seconds: float) -> None:
        self._max_bytes, self._lifetime_seconds = max_bytes, lifetime_seconds
        self._files: dict[str, _StoredFile] = {}  # by token, oldest first
        self.used_bytes = 0

    def add(self, name: str, data: bytes) -> str:
        """Store a file, and return its token."""
        self.reclaim_space(len(data))
        token = secrets.token_urlsafe(32)
        self._files[token] = _StoredFile(name, data, time.monotonic() + self._lifetime_seconds)
        self.used_bytes += len(data) + _ENTRY_OVERHEAD_BYTES
        asyncio.get_running_loop().call_later(self._lifetime_seconds, self._remove, token)
        return token

    def reclaim_space(self, byte_count: int) -> None:
        """Free space for a file of `byte_count`, or raise status 413 or 429. Only downloaded files are evicted."""
        if (max_used_bytes := self._max_bytes - byte_count - _ENTRY_OVERHEAD_BYTES) < 0:
            raise HTTPException(413, f"The translated file exceeds the limit of {self._max_bytes:,} bytes. Split it.")
        if self.used_bytes <= max_used_bytes:
            return
        now = time.monotonic()
        for token, file in list(self._files.items()):
            if file.is_downloaded or file.expiry_time <= now:
                self._remove(token)
                if self.used_bytes <= max_used_bytes:
                    return
        detail = "The server is busy: its memory for translated files is full until some are downloaded. Retry shortly."
        raise HTTPException(429, detail, {"Retry-After": "10"})

    def build_response(self, token: str) -> Response:
        """Return the file of `token` as an attachment, which a browser never renders, or raise status 404."""
        file = self._files.get(token)
        if file is None or file.expiry_time <= time.monotonic():
            raise HTTPException(404, "The file has expired, or never existed. Translate it again.")
        file.is_downloaded = True
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"}
        return Response(file.data, headers=headers, media_type="application/octet-stream")

    def _remove(self, token: str) -> None:
        if file := self._files.pop(token, None):
            self.used_bytes -= len(file.data) + _ENTRY_OVERHEAD_BYTES


def build_download_url(connection: Request, token: str, name: str) -> str:
    """Return the absolute address of a stored file for the client of `connection`, also through a mount or a proxy."""
    scheme = "https" if connection.headers.get("x-forwarded-proto") == "https" else connection.url.scheme
    host = connection.headers.get("x-forwarded-host", "").partition(",")[0] or connection.url.netloc
    root_path = quote(connection.scope.get("root_path", "").rstrip("/"))
    return f"{scheme}://{host}{root_path}/download_file/{token}/{quote(name, safe='')}"
