"""Time one system in a process of its own. Takes a job's JSON file, and writes the result over it."""

import json
import re
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from systems import LOADERS, Tagger

LATENCY_CALL_COUNT = 150


def time_call(tag: Tagger, texts: list[str], batch_size: int) -> float:
    start_time = time.perf_counter()
    tag(texts, batch_size)
    return time.perf_counter() - start_time


def measure_system(job: dict[str, Any]) -> dict[str, Any]:
    start_time = time.perf_counter()
    tag = LOADERS[job["loader"]](job["model"], job["device"], job["config"])
    tag(["Marie Curie left Warsaw."], 1)
    result: dict[str, Any] = {"load_seconds": time.perf_counter() - start_time, "workloads": {}}
    for name, texts in job["texts"].items():
        sample = texts[:: 4 if job["device"] != "cpu" else 8 if len(job["batch_sizes"]) > 1 else 32]
        batch_size = min(job["batch_sizes"], key=lambda size: time_call(tag, sample, size))  # also the warm-up
        start_time, repeat_count = time.perf_counter(), 0
        while time.perf_counter() - start_time < job["min_seconds"]:
            entities, repeat_count = tag(texts, batch_size), repeat_count + 1
        seconds = (time.perf_counter() - start_time) / repeat_count
        result["workloads"][name] = {"seconds": seconds, "batch_size": batch_size, "entities": entities}
    result["latency_seconds"] = fmean(
        time_call(tag, [text], 1) for text in job["texts"]["sentences"][:LATENCY_CALL_COUNT]
    )
    result["peak_megabytes"] = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) // 1024
    return result


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(json.dumps(measure_system(json.loads(file.read_text()))))
