"""The `uner serve` command."""

from typing import Annotated

from typer import Option

from uner.cli.options import DEFAULT_MODEL, ModelOption
from uner.inference import server


def serve_model(
    model: ModelOption = DEFAULT_MODEL,
    host: Annotated[str, Option(help="The address to bind. There is no authentication.")] = server.DEFAULT_HOST,
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = server.DEFAULT_PORT,
    max_body_bytes: Annotated[
        int, Option(min=1, help="A larger request gets status 413.")
    ] = server.DEFAULT_MAX_BODY_BYTES,
    max_queue_size: Annotated[
        int, Option(min=1, help="The number of waiting requests. Further ones get status 503.")
    ] = server.DEFAULT_MAX_QUEUE_SIZE,
) -> None:
    """Serve a pipeline over HTTP, and batch concurrent requests."""
    server.serve_model(model, host=host, port=port, max_body_bytes=max_body_bytes, max_queue_size=max_queue_size)
