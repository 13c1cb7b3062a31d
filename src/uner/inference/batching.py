"""Merges concurrent requests into batches, and predicts them on one thread."""

import asyncio
import logging
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from uner.inference.records import BatchPrediction

MAX_BATCH_CHARACTERS = 50_000  # bounds the latency that other requests add; a single request may exceed it
LINGER_FRACTION, MIN_LINGER_SECONDS, MAX_LINGER_SECONDS = 0.1, 0.005, 0.02

logger = logging.getLogger(__name__)


class QueueFullError(Exception):
    pass


class PredictionError(Exception):
    pass


class _Request(NamedTuple):
    texts: list[str]
    future: asyncio.Future[BatchPrediction]


class RequestBatcher:
    """Requests that arrive during a batch form the next one, so an idle server adds no delay.

    `predict_texts` is never called concurrently. At most `max_queue_size` requests wait for it.
    """

    def __init__(self, predict_texts: Callable[[list[str]], BatchPrediction], max_queue_size: int) -> None:
        self._predict_texts, self._max_queue_size = predict_texts, max_queue_size
        self._queue: deque[_Request] = deque()
        self._executor = ThreadPoolExecutor(1)
        self._consumer: asyncio.Task[None] | None = None
        self._expected_queue_size, self._has_expected_size = 0, asyncio.Event()

    @property
    def queue_size(self) -> int:
        return len(self._queue)

    async def predict(self, texts: list[str]) -> BatchPrediction:
        if self.queue_size >= self._max_queue_size:
            raise QueueFullError
        request = _Request(texts, asyncio.get_running_loop().create_future())
        self._queue.append(request)
        if self.queue_size >= self._expected_queue_size:
            self._has_expected_size.set()
        if not self._consumer or self._consumer.done():
            self._consumer = asyncio.create_task(self._drain_queue())
        return await asyncio.shield(request.future)  # a cancelled future would reject its result

    async def _drain_queue(self) -> None:
        while self._queue:
            batch, character_count = [], 0
            while self._queue and character_count < MAX_BATCH_CHARACTERS:
                batch.append(self._queue.popleft())
                character_count += sum(len(text) + 1 for text in batch[-1].texts)
            start_time = time.monotonic()
            await self._predict_batch(batch)
            if character_count < MAX_BATCH_CHARACTERS:
                await self._wait_for_requests(len(batch), time.monotonic() - start_time)

    async def _wait_for_requests(self, request_count: int, batch_seconds: float) -> None:
        """Let the last batch's clients join the next one. Otherwise they alternate in two smaller batches."""
        self._expected_queue_size = min(self.queue_size + request_count, self._max_queue_size // 2)
        if self.queue_size < self._expected_queue_size:
            self._has_expected_size = asyncio.Event()
            with suppress(TimeoutError):
                timeout = min(max(LINGER_FRACTION * batch_seconds, MIN_LINGER_SECONDS), MAX_LINGER_SECONDS)
                await asyncio.wait_for(self._has_expected_size.wait(), timeout)

    async def _predict_batch(self, batch: list[_Request]) -> None:
        texts = [text for request in batch for text in request.texts]
        try:
            entities = iter(await asyncio.wrap_future(self._executor.submit(self._predict_texts, texts)))
        except Exception as error:
            if len(batch) > 1:  # fail only the request that caused it
                for request in batch:
                    await self._predict_batch([request])
                return
            # The exception's message is omitted, since it may quote the text.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"Prediction failed with {type(error).__name__}:\n{frames}")
            batch[0].future.set_exception(PredictionError())
        else:
            for request in batch:
                request.future.set_result(list(islice(entities, len(request.texts))))
