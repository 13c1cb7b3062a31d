"""The throughput and memory of `uner serve` under concurrent one-sentence requests, against `nlp.pipe`."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, cycle, islice, takewhile
from pathlib import Path
from random import Random

from uner.data.reader import read_annotated
from uner.inference.stream import predict_texts
from uner.pipelines import load_pipeline
from uner.project import find_project_file

WARMUP_TEXT_COUNT, MEMORY_READING_COUNT = 200, 5


def benchmark_serving(model: str, clients: int = 16, seconds: float = 15, memory_requests: int = 0) -> None:
    """Time MODEL for --seconds in each mode, on the sample's sentences. --memory-requests also tracks its memory."""
    files = sorted(find_project_file("corpus/sample").glob("*.iob2"))
    sentences = [sentence.text for file in files for sentence in read_annotated(file)]
    Random(0).shuffle(sentences)
    nlp, baseline_rates = load_pipeline(model), {}
    predict_texts(nlp, sentences[:WARMUP_TEXT_COUNT])
    for name, batch_size in (("nlp.pipe", len(sentences)), (f"nlp.pipe, {clients} texts a call", clients)):
        texts, text_count = cycle(sentences), 0
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        while (elapsed := time.perf_counter() - start_time) < seconds:
            text_count += len(predict_texts(nlp, list(islice(texts, batch_size))))
        baseline_rates[name] = _print_rate(name, text_count, elapsed, time.process_time() - start_cpu_time)

    with _start_server(model) as (process_id, port):
        asyncio.run(_send_requests(port, iter(sentences[:WARMUP_TEXT_COUNT]), clients))
        start_time, start_cpu_time = time.perf_counter(), _read_cpu_seconds(process_id)
        timed_texts = takewhile(lambda _: time.perf_counter() - start_time < seconds, cycle(sentences))
        request_count = asyncio.run(_send_requests(port, timed_texts, clients))
        elapsed, cpu_seconds = time.perf_counter() - start_time, _read_cpu_seconds(process_id) - start_cpu_time
        rate = _print_rate(f"uner serve, {clients} clients", request_count, elapsed, cpu_seconds)
        print(f"The server reaches {rate / baseline_rates['nlp.pipe']:.0%} of nlp.pipe.")

        new_texts = (f"{text} word{index}" for text, index in zip(cycle(sentences), count()))
        request_count = 0
        while request_count < memory_requests:
            interval_texts = islice(new_texts, max(memory_requests // MEMORY_READING_COUNT, 1))
            request_count += asyncio.run(_send_requests(port, interval_texts, clients))
            kilobytes = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process_id}/status").read_text())[0]
            print(f"After {request_count:,} requests, each with a new word: {int(kilobytes) // 1024:,} MiB")


def _print_rate(name: str, text_count: int, seconds: float, cpu_seconds: float) -> float:
    print(f"{name}: {text_count / seconds:,.0f} texts a second, {1e6 * cpu_seconds / text_count:,.0f} CPU µs a text")
    return text_count / seconds


def _read_cpu_seconds(process_id: int) -> float:
    user_ticks, system_ticks = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def _start_server(model: str) -> Iterator[tuple[int, int]]:
    """Yield the server's process id and port."""
    command = [sys.executable, "-m", "uner", "serve", "--model", model, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            matches = (re.search(r"//127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            yield process.pid, int(next(filter(None, matches))[1])
        finally:
            process.terminate()


async def _send_requests(port: int, texts: Iterator[str], client_count: int) -> int:
    """Return the request count. An HTTP library would take more CPU time than the server."""

    async def run_client() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        request_count = 0
        for text in texts:
            body = json.dumps({"text": text})
            headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"POST /entities HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            request_count += 1
        writer.close()
        return request_count

    return sum(await asyncio.gather(*(run_client() for _ in range(client_count))))
