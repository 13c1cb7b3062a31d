"""Serves a pipeline over HTTP."""

from importlib.util import find_spec

from uner.errors import UnerError
from uner.pipelines import load_pipeline
from uner.storage import StrPath

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
DEFAULT_MAX_BODY_BYTES, DEFAULT_MAX_QUEUE_SIZE = 1_000_000, 128


def serve_model(
    model: StrPath,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES,
    max_queue_size: int = DEFAULT_MAX_QUEUE_SIZE,
) -> None:
    """Load `model`, and serve it until SIGINT or SIGTERM. Accepted requests are completed before it exits."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UnerError("Serving requires FastAPI and uvicorn. Install uner with its `serve` extra.")
    import uvicorn

    from uner.inference.http_api import create_app
    from uner.inference.stream import MemoryZonePredictor

    predict_texts = MemoryZonePredictor(load_pipeline(str(model)))
    predict_texts(["Warm up"])  # the backend creates its session on first use
    app = create_app(predict_texts, max_body_bytes=max_body_bytes, max_queue_size=max_queue_size)
    # No access log, since a query string may contain text.
    uvicorn.run(app, host=host, port=port, workers=1, access_log=False, proxy_headers=False)
