"""Server settings. The command line imports them without the `web` extra, to print its help."""

import re
from dataclasses import dataclass, field

from fairseq_indic.errors import UserError

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^\s/*A-Z]+")


@dataclass(frozen=True)
class ServerSettings:
    """Where the server listens, which requests it accepts, and its limits.

    Attributes:
        host: The address to listen on.
        port: The TCP port. 0 selects a free one.
        api_key: If set, every POST request must send it.
        allowed_hosts: Domain names under which the server is reached.
        allowed_origins: Origins of other sites whose pages may call the API.
        max_body_bytes: A larger request body gets status 413.
        max_queue: The limit on waiting and running requests. Long requests may use half of it.
        body_seconds: The timeout for receiving a request body.
        header_seconds: The timeout for receiving a request's line and headers. Used only by `serve`.
        download_seconds: How long a translated file can be downloaded.
        max_download_bytes: The memory for translated files that wait to be downloaded.
    """

    host: str = "127.0.0.1"
    port: int = 5000
    api_key: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    max_body_bytes: int = 4_000_000
    max_queue: int = 512
    body_seconds: float = 60
    header_seconds: float = 10
    download_seconds: float = 600
    max_download_bytes: int = 100_000_000

    def __post_init__(self) -> None:
        if not self.host.strip():
            raise UserError("--host is empty. Pass an address, such as 127.0.0.1, or 0.0.0.0 for all interfaces.")
        if not 0 <= self.port <= 65535:
            raise UserError(f"--port must be in [0, 65535], but is {self.port}.")
        if self.api_key is not None and not self.api_key.strip():
            raise UserError("--api-key is empty. Pass a long random string, or omit the option.")
        limits = {"--max-body-bytes": self.max_body_bytes, "--max-queue": self.max_queue}
        for name in ("body_seconds", "header_seconds", "download_seconds", "max_download_bytes"):
            limits[name] = getattr(self, name)
        for name, value in limits.items():
            if value <= 0:
                raise UserError(f"{name} must be positive, but is {value}.")
        for origin in self.allowed_origins:
            if not _ORIGIN.fullmatch(origin):
                raise UserError(f"--allow-origin must be an origin such as https://example.org, but is {origin!r}.")
