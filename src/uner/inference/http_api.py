"""The FastAPI application. It requires the `serve` extra."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Self

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from uner import __version__
from uner.inference.batching import PredictionError, QueueFullError, RequestBatcher
from uner.inference.records import MAX_TEXT_CHARACTERS, BatchPrediction, filter_entities
from uner.inference.serialization import serialize_entities

MAX_REQUEST_TEXTS = 1000
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]  # a constrained str also rejects lone surrogates
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body exceeds --max-body-bytes."},
    503: {"description": "The queue is full. Retry later."},
}


class EntitiesRequest(BaseModel, extra="forbid", json_schema_extra={"examples": [{"text": "Marie Curie left."}]}):
    """Set exactly one of `text` and `texts`."""

    text: Text | None = None
    texts: list[Text] | None = Field(None, max_length=MAX_REQUEST_TEXTS, fail_fast=True)
    threshold: float = Field(0.0, ge=0, le=1, description="The minimum score of an entity.")

    @model_validator(mode="after")
    def check_exclusive_fields(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError("set exactly one of text and texts")
        return self


class Entity(BaseModel):
    """Offsets count Unicode code points."""

    start: int
    end: int
    label: str
    text: str
    score: float | None


class TextResult(BaseModel):
    entities: list[Entity]


class BatchResult(BaseModel):
    results: list[TextResult]


class _EntitiesRoute(APIRoute):
    """Passes a valid body straight to the endpoint. FastAPI's handler, which is slower, takes all other requests."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        default_handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            if request.headers.get("content-type") == "application/json":
                try:
                    body = EntitiesRequest.model_validate_json(await request.body())
                except ValidationError, ClientDisconnect:
                    pass
                else:
                    return await self.endpoint(body)
            return await default_handler(request)

        return handle_request


def create_app(
    predict_texts: Callable[[list[str]], BatchPrediction], *, max_body_bytes: int, max_queue_size: int
) -> FastAPI:
    batcher = RequestBatcher(predict_texts, max_queue_size)
    # FastAPI's OpenTelemetry logs record validation failures, which may quote the text.
    app = FastAPI(title="uner", version=__version__, redoc_url=None, telemetry={"logs": False})
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_body_bytes)

    async def find_entities(request: EntitiesRequest) -> JSONResponse:
        """Return `entities` for `text`, or `results` in the order of `texts`."""
        texts = [request.text] if request.text is not None else request.texts or []
        try:
            prediction = await batcher.predict(texts)
        except QueueFullError:
            raise HTTPException(503, f"{max_queue_size} requests are queued.", {"Retry-After": "1"}) from None
        except PredictionError:
            raise HTTPException(500, "Prediction failed. The server's log has the traceback.") from None
        results = [
            {"entities": serialize_entities(text, filter_entities(entities, request.threshold))}
            for text, entities in zip(texts, prediction, strict=True)
        ]
        return JSONResponse({"results": results} if request.text is None else results[0])

    app.router.add_api_route(
        "/entities",
        find_entities,
        methods=["POST"],
        response_model=TextResult | BatchResult,
        responses=_ERROR_RESPONSES,
        route_class_override=_EntitiesRoute,
    )

    @app.get("/health")
    async def get_health() -> dict[str, str | int]:
        """Respond even while the model is busy."""
        return {"status": "ok", "queue_size": batcher.queue_size}

    @app.exception_handler(RequestValidationError)
    async def report_invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
        """The default handler echoes the input, and fails on one that is not valid JSON or UTF-8."""
        details = [{key: detail[key] for key in ("loc", "msg", "type")} for detail in error.errors()]
        return JSONResponse({"detail": details}, 422)

    return app
