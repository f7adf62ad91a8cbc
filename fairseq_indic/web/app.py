"""The ASGI application: the API's routes and the static page."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fairseq_indic import __version__
from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.languages import LANGUAGES, ROMANIZED_SUFFIX, find_language
from fairseq_indic.translation.glossary import Glossary
from fairseq_indic.translation.memory import TranslationMemory
from fairseq_indic.translation.translator import Translator, TranslatorOrPath, load_translator
from fairseq_indic.web.settings import ServerSettings

with require_extra("web"):
    from fastapi import FastAPI, Request, Response
    from fastapi.middleware.cors import CORSMiddleware
    from starlette.exceptions import HTTPException
    from starlette.responses import JSONResponse

    from fairseq_indic.web import schemas
    from fairseq_indic.web.dispatch import (
        FORM,
        MULTIPART,
        DispatchedRoute,
        RequestDispatcher,
        build_error_response,
        get_schema,
    )
    from fairseq_indic.web.files import FILE_SUFFIXES
    from fairseq_indic.web.routing import DirectionRouter
    from fairseq_indic.web.security import SecurityMiddleware, redact_access_logs
    from fairseq_indic.web.service import ApiService

_RESOURCE_DIRECTORY = Path(__file__).parent / "resources"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_OTHER_FIELDS_BYTES = 1_000  # of a request, besides its text
_MAX_ESCAPED_CHARACTER_BYTES = 12  # four percent-encoded bytes, or two JSON escapes
_TYPING_DELAY_MILLISECONDS = 300


def create_app(
    models: Sequence[TranslatorOrPath],
    index: Path | str | None = None,
    settings: ServerSettings | None = None,
    device: str = "cpu",
    threads: int | None = None,
    glossary: Glossary | None = None,
    memory: TranslationMemory | None = None,
) -> FastAPI:
    """Create the FastAPI application, with the API and the page.

    Args:
        models: MODEL directories or Translators. If several have the same direction, the first is used.
        index: An INDEX directory for /search.
        settings: Authentication and limits. `port` is used only by `serve`.
        device: The device for the models, such as "cpu" or "cuda".
        threads: The number of CPU threads. The default is every available core.
        glossary: Fixed translations of terms, for each direction that it has.
        memory: Approved translations, likewise.
    """
    if isinstance(models, Translator | Path | str) or not models:
        raise UserError(f"models must be a non-empty list, but is {models!r}. Call create_app([model]).")
    settings = settings or ServerSettings()
    translators = [load_translator(model, device, threads) for model in models]
    app = FastAPI(
        title="fairseq-indic",
        version=__version__,
        description="Compatible with LibreTranslate's clients. A null or empty field counts as omitted.",
        docs_url=None,  # FastAPI's two documentation pages load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a trace would record query strings
        exception_handlers={HTTPException: _handle_http_error},
    )
    router = DirectionRouter(translators, glossary, memory)
    service = ApiService(router, index, settings, device, threads)
    _add_post_routes(app, service, settings)
    _add_get_routes(app, service, settings)
    _add_page_routes(app)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
        )
    app.add_middleware(SecurityMiddleware, settings=settings)
    redact_access_logs()
    return app


def _add_post_routes(app: FastAPI, service: ApiService, settings: ServerSettings) -> None:
    app.state.dispatcher = RequestDispatcher(settings)

    def add_post_route(handler: Callable[..., Any], form_types: Sequence[str] = (FORM, MULTIPART)) -> None:
        schema = {"schema": {"$ref": f"#/components/schemas/{get_schema(handler).__name__}"}}
        app.router.add_api_route(
            f"/{handler.__name__}",
            handler,
            methods=["POST"],
            operation_id=handler.__name__,
            route_class_override=DispatchedRoute,
            responses={
                status: {"model": schemas.Error, "description": description}
                for status, description in _describe_error_statuses(settings)
            },
            openapi_extra={"requestBody": {"content": dict.fromkeys(form_types, schema)}},
        )

    add_post_route(service.translate)
    add_post_route(service.translate_file, [MULTIPART])
    add_post_route(service.detect)
    add_post_route(service.summarize)
    add_post_route(service.search)
    add_post_route(service.document)


def _add_get_routes(app: FastAPI, service: ApiService, settings: ServerSettings) -> None:
    router = service.router

    @app.get("/languages", operation_id="languages", name="languages")
    async def get_languages() -> list[schemas.ServedLanguage]:
        """The languages of the loaded models, with their target languages, direct or via a pivot."""
        codes = sorted(router.languages)
        return [{"code": code, "name": find_language(code).name, "targets": router.get_targets(code)} for code in codes]

    @app.get("/frontend/settings", operation_id="frontend_settings", name="frontend_settings")
    async def get_frontend_settings() -> schemas.FrontendSettings:
        """The limits, file formats and default languages, for LibreTranslate's clients."""
        source, target = next(iter(router.pivots))
        return {
            "charLimit": max((settings.max_body_bytes - _OTHER_FIELDS_BYTES) // _MAX_ESCAPED_CHARACTER_BYTES, 1),
            "frontendTimeout": _TYPING_DELAY_MILLISECONDS,
            "apiKeys": settings.api_key is not None,
            "keyRequired": settings.api_key is not None,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": FILE_SUFFIXES,
            "language": {
                "source": {"code": source, "name": find_language(source).name},
                "target": {"code": target, "name": find_language(target).name},
            },
        }

    @app.get("/download_file/{token}/{name}", operation_id="download_file", response_class=Response)
    async def download_file(token: str, name: str) -> Response:
        """A file from /translate_file. 404 after it has expired."""
        return service.downloads.build_response(token)

    @app.get("/spec", include_in_schema=False)
    async def get_specification(request: Request) -> Response:
        root_path = request.scope.get("root_path")
        return JSONResponse(app.openapi() | ({"servers": [{"url": root_path}]} if root_path else {}))

    @app.get("/health", operation_id="health", name="health")
    async def get_health() -> schemas.Health:
        """Responds once the models are loaded, even if the queue is full."""
        return {"status": "ok", "queue": app.state.dispatcher.limiter.active_count}

    @app.get("/capabilities", operation_id="capabilities", name="capabilities")
    async def get_capabilities() -> schemas.Capabilities:
        """The languages, routes and limits from which the page builds its menus."""
        index_language = service.searcher.language if service.searcher else None
        codes = [*LANGUAGES, *router.input_tags, *filter(None, [index_language])]
        return {
            "languages": {code: _describe_language(code) for code in codes},
            "routes": [
                {"source": source, "target": target, "via": pivot} for (source, target), pivot in router.pivots.items()
            ],
            "indexLanguage": index_language,
            "keyRequired": settings.api_key is not None,
            "maxBodyBytes": settings.max_body_bytes,
            "romanizedSources": [tag for tag in router.input_tags if tag.endswith(ROMANIZED_SUFFIX)],
            "fileSuffixes": FILE_SUFFIXES,
        }


def _describe_error_statuses(settings: ServerSettings) -> list[tuple[int | str, str]]:
    return [
        (400, "A field is missing or invalid, or no model has the language pair."),
        (403, "The API key is missing or invalid, or the host or origin is not allowed."),
        (413, f"The body exceeds {settings.max_body_bytes:,} bytes."),
        (429, f"The queue of {settings.max_queue:,} requests is full."),
        ("4XX", "Another client error."),
    ]


def _describe_language(code: str) -> schemas.KnownLanguage:
    language = find_language(code)
    if code.endswith(ROMANIZED_SUFFIX):
        return {"name": f"{language.name} (Latin letters)", "direction": "ltr"}
    if language.scripts and "Arab" not in language.scripts:
        return {"name": language.name, "direction": "ltr"}
    return {"name": language.name, "direction": "rtl" if language.scripts == ("Arab",) else "auto"}


def _add_page_routes(app: FastAPI) -> None:
    files = {path.name: path for path in _RESOURCE_DIRECTORY.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.api_route("/static/{name}", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_resource(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        # `mimetypes` may report text/plain for scripts on Windows, and browsers then don't run them.
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES[files[name].suffix])

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_page() -> Response:
        return await get_resource("index.html")


async def _handle_http_error(_: object, error: HTTPException) -> Response:
    return build_error_response(error)
