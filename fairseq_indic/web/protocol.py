"""uvicorn's HTTP protocols, with timeouts for clients that stop sending or reading."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fairseq_indic.web.settings import ServerSettings

_SHUTDOWN_STALL_SECONDS = 2.0


class _TimeoutMixin(asyncio.Protocol):
    """Closes a connection whose request head is incomplete, or whose client is stalled.

    uvicorn times out only a connection that is silent after a response.
    """

    cycle: Any  # uvicorn's state of the latest request, or None
    transport: asyncio.Transport
    loop: asyncio.AbstractEventLoop

    def __init__(self, *arguments: Any, settings: ServerSettings, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._settings = settings
        self._header_timer: asyncio.TimerHandle | None = None
        self._stall_timer: asyncio.TimerHandle | None = None
        self._received_bytes = 0
        self._is_shutting_down = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._update_header_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_timers()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        super().data_received(data)
        self._update_header_timer()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._restart_stall_timer()

    def shutdown(self) -> None:
        """Close an idle connection now. Let a request finish, unless its client stalls."""
        super().shutdown()  # type: ignore[misc]
        self._is_shutting_down = True
        self._restart_stall_timer()

    def _update_header_timer(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            # More bytes don't extend it, so that a client can't keep the connection by sending them one by one.
            self._header_timer = self._header_timer or self.loop.call_later(
                self._settings.header_seconds, self.transport.close
            )
        elif self._header_timer:
            self._header_timer.cancel()
            self._header_timer = None

    def _restart_stall_timer(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()
        seconds = min(self._settings.body_seconds, _SHUTDOWN_STALL_SECONDS if self._is_shutting_down else float("inf"))
        self._stall_timer = self.loop.call_later(seconds, self._abort_if_stalled, self._get_progress())

    def _get_progress(self) -> tuple[int, int]:
        return self._received_bytes, self.transport.get_write_buffer_size()

    def _abort_if_stalled(self, previous_progress: tuple[int, int]) -> None:
        has_unsent_data = self.transport.get_write_buffer_size() > 0
        awaits_body = self._is_shutting_down and self.cycle is not None and self.cycle.more_body
        if (has_unsent_data or awaits_body) and self._get_progress() == previous_progress:
            self.transport.abort()
        elif has_unsent_data or self._is_shutting_down:
            self._restart_stall_timer()

    def _cancel_timers(self) -> None:
        for timer in filter(None, (self._header_timer, self._stall_timer)):
            timer.cancel()


class _FallbackProtocol(_TimeoutMixin, H11Protocol):
    pass


class HttpProtocol(_TimeoutMixin, HttpToolsProtocol):
    """Falls back to the slower h11 for an HTTP/2 upgrade offer, as from Java: httptools would lose the body.

    See https://github.com/Kludex/uvicorn/issues/2722.
    """

    def data_received(self, data: bytes | memoryview) -> None:
        if self.scope or b"\r\nupgrade:" not in bytes(data).lower():  # there is no scope before the first request
            return super().data_received(bytes(data))
        self._cancel_timers()
        self.connections.discard(self)
        fallback = _FallbackProtocol(self.config, self.server_state, self.app_state, settings=self._settings)
        self.transport.set_protocol(fallback)
        fallback.connection_made(self.transport)
        fallback.data_received(bytes(data))
