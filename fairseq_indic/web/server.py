"""The uvicorn server that runs the application."""

import gc
import ipaddress
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.translation.glossary import Glossary
from fairseq_indic.translation.memory import TranslationMemory
from fairseq_indic.translation.translator import TranslatorOrPath
from fairseq_indic.web.app import create_app
from fairseq_indic.web.settings import ServerSettings

with require_extra("web"):
    import uvicorn

    from fairseq_indic.web.protocol import HttpProtocol

logger = logging.getLogger(__name__)


def serve(
    models: Sequence[TranslatorOrPath],
    index: Path | str | None = None,
    settings: ServerSettings | None = None,
    device: str = "cpu",
    threads: int | None = None,
    glossary: Glossary | None = None,
    memory: TranslationMemory | None = None,
) -> None:
    """Serve requests until SIGTERM or Ctrl-C, then finish the running ones.

    Args:
        models: MODEL directories or Translators. If several have the same direction, the first is used.
        index: An INDEX directory for /search.
        settings: The address, authentication and limits.
        device: The device for the models, such as "cpu" or "cuda".
        threads: The number of CPU threads. The default is every available core.
        glossary: Fixed translations of terms, for each direction that it has.
        memory: Approved translations, likewise.
    """
    settings = settings or ServerSettings()
    with create_listener(settings) as listener:  # first, so that a busy port is reported before the models load
        server = create_server(create_app(models, index, settings, device, threads, glossary, memory), settings)
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback and not settings.api_key:
            logger.warning("Anyone who can reach this machine can use the server. Set --api-key to restrict access.")
        _tune_interpreter()
        # After shutdown, uvicorn re-raises the signal for the previous handler. This one makes that a normal exit.
        signums = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        old_handlers = {
            signum: signal.signal(signum, lambda *_: setattr(server, "should_exit", True)) for signum in signums
        }
        logger.info("Serving on http://%s:%d (Ctrl-C stops)", f"[{address}]" if ":" in address else address, port)
        try:
            server.run([listener])
        finally:
            for signum, handler in old_handlers.items():
                signal.signal(signum, handler)


def create_listener(settings: ServerSettings) -> socket.socket:
    """Return a listening socket for the host and port in `settings`, or raise UserError."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # TypeError: the host name can't be encoded
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise UserError(
            f"Cannot listen on {settings.host}, port {settings.port}: {cause}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio doesn't set it on an existing socket
    return listener


def create_server(app: Callable[..., Any], settings: ServerSettings | None = None) -> uvicorn.Server:
    """Configure uvicorn for the ASGI application `app`, with the timeouts of `settings`."""
    # No access log: a query string may contain user text or the API key.
    config = uvicorn.Config(
        app,
        http=partial(HttpProtocol, settings=settings or ServerSettings()),  # type: ignore[arg-type]
        access_log=False,
        log_config=None,
        ws="none",
        proxy_headers=False,
        server_header=False,
        lifespan="off",
    )
    return uvicorn.Server(config)


def _tune_interpreter() -> None:
    sys.setswitchinterval(0.001)  # bounds the wait for the GIL while a long text is segmented
    gc.freeze()  # excludes the models from garbage collection
    gc.set_threshold(10_000)  # at the default, in-flight requests alone trigger constant collections
