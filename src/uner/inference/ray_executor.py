"""Predicts on Ray Data. Workers read spooled batches and return entities, so a retry cannot duplicate a record."""

import logging
import math
import os
import pickle
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.util import load_config

from uner.errors import UnerError
from uner.inference.records import InputRecord, TaggedBatch
from uner.inference.stream import MemoryZonePredictor
from uner.pipelines import find_pipeline, load_pipeline

MAX_ATTEMPTS = 6
_RESOURCE_PRECISION = 10_000  # Ray's resolution for fractional resources

type NodeResources = Mapping[str, float]


@dataclass(frozen=True)
class RayOptions:
    address: str = "local"
    worker_count: int = 0  # 0 for one per GPU, or one per CPU if the model cannot use a GPU


@dataclass(frozen=True)
class WorkerResources:
    cpu_count: float
    gpu_count: float


class PredictionWorker:
    def __init__(self, model: str) -> None:
        self.predict_texts = MemoryZonePredictor(load_pipeline(model))

    def __call__(self, task: dict[str, Any]) -> dict[str, Any]:
        batch = _load_batch(task["path"])
        # Ray Data retries without limit after a worker dies, so each attempt appends one byte to a counter file.
        with Path(task["path"]).with_suffix(".attempts").open("ab") as attempts:
            if attempts.tell() >= MAX_ATTEMPTS:
                raise UnerError(f"{MAX_ATTEMPTS} workers died on the batch that starts at {batch[0].source_location}.")
            attempts.write(b".")
        return task | {"prediction": pickle.dumps(self.predict_texts([record.text for record in batch]))}


def predict_on_ray(
    batches: Iterator[list[InputRecord]], model: str, options: RayOptions, spool_directory: Path
) -> Iterator[TaggedBatch]:
    """`spool_directory` is created and deleted here. It must be on a file system that every node shares."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if options.address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every platform, binds to loopback only
    try:
        import ray
    except ImportError as error:
        raise UnerError("Ray is not installed. Install uner with its `ray` extra.") from error

    shutil.rmtree(spool_directory, ignore_errors=True)  # left by a killed run
    spool_directory.mkdir(0o700)
    try:
        tasks: list[dict[str, str]] = []
        for index, batch in enumerate(batches):
            path = spool_directory / f"{index}.pickle"
            path.write_bytes(pickle.dumps(batch))
            tasks.append({"path": str(path)})
        with ray.init(options.address, include_dashboard=False, logging_level=logging.WARNING):
            for result in _map_tasks(tasks, model, options).iter_rows():
                yield _load_batch(result["path"]), pickle.loads(result["prediction"])
    except ray.exceptions.RayError as error:
        raise UnerError(f"Tagging on Ray failed: {error}") from error
    finally:
        shutil.rmtree(spool_directory, ignore_errors=True)


def _load_batch(path: str) -> list[InputRecord]:
    batch: list[InputRecord] = pickle.loads(Path(path).read_bytes())
    return batch


def _map_tasks(tasks: list[dict[str, str]], model: str, options: RayOptions) -> Any:
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    device = select_worker_device(nodes, model)
    device_count = sum(int(node.get(device, 0)) for node in nodes)
    if not device_count:
        raise UnerError(f"The Ray cluster at {options.address} has no CPUs.")
    worker_count = min(options.worker_count or device_count, len(tasks))
    resources = allocate_resources(nodes, device, worker_count)
    dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
    dataset.context.execution_options.preserve_order = True
    return dataset.map(
        PredictionWorker,
        fn_constructor_args=(str(Path(model).resolve()) if Path(model).exists() else model,),
        compute=ray.data.ActorPoolStrategy(size=worker_count),
        num_cpus=resources.cpu_count,
        num_gpus=resources.gpu_count,
    )


def select_worker_device(nodes: Sequence[NodeResources], model: str) -> str:
    """Return the Ray resource that the model computes on. A lite model cannot use a GPU."""
    architecture = load_config(find_pipeline(model) / "config.cfg")["components"]["ner"]["model"]["@architectures"]
    return "GPU" if ".LiteEncoder." not in architecture and any(node.get("GPU") for node in nodes) else "CPU"


def allocate_resources(nodes: Sequence[NodeResources], device: str, worker_count: int) -> WorkerResources:
    """Return the largest equal allocation with which `worker_count` workers fit, each within one node."""
    nodes = [node for node in nodes if node.get(device)]
    workers_per_device = math.ceil(worker_count / sum(int(node[device]) for node in nodes))
    if device == "GPU":
        cpus = min(node.get("CPU", 0) / min(worker_count, node["GPU"] * workers_per_device) for node in nodes)
        return WorkerResources(_round_resource(cpus), _round_resource(1 / workers_per_device))
    cpu_counts = [int(node["CPU"]) for node in nodes]
    candidates = range(1, max(cpu_counts) + 1)
    feasible = [cpus for cpus in candidates if sum(count // cpus for count in cpu_counts) >= worker_count]
    return WorkerResources(max(feasible, default=_round_resource(1 / workers_per_device)), 0)


def _round_resource(amount: float) -> float:
    """Round down. Ray accepts a fraction only below 1."""
    return int(amount) or int(amount * _RESOURCE_PRECISION) / _RESOURCE_PRECISION
