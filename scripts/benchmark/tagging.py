"""Inference throughput from strings to entities, with each system in its own process and on the same threads."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch

from baseline import BATCH_SIZES, require_device
from peers import write_baseline, write_onnx, write_openvino
from texts import CountedText, load_workloads
from uner.formatting import format_percent
from uner.integrity import load_run_metadata
from uner.packaging.huggingface import export_model
from uner.runtime.metrics import Entity, SpanCounts
from uner.storage import Record, write_atomically
from uner.workflow.package import package_model
from uner.workflow.workspace import MULTILINGUAL, Workspace

SCRATCH_DIRECTORY = Path("benchmark")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # for the peer


class System(NamedTuple):
    loader: str
    prepare_model: Callable[[], Path | str]  # returns a directory or a package name
    batch_sizes: tuple[int, ...] = (0,)
    config: dict[str, Any] | None = None
    python: Path | str = sys.executable


def benchmark_tagging(
    size: str = "base", device: str = "cpu", words: int = 12_000, only: str = "", seconds: float = 5
) -> None:
    """Time the multilingual model of SIZE, its peers, and the small model if there is one.

    ONLY selects systems by comma-separated parts of their names. Each workload repeats for at least SECONDS.
    """
    require_device(device)
    workspace = Workspace()
    workloads = load_workloads(workspace, word_count=words)
    systems = list_peers(workspace, size, device) | _list_uner_systems(workspace, size, device)
    hardware = torch.cpu.get_capabilities()["cpu_name"] if device == "cpu" else torch.cuda.get_device_name()
    word_counts = ", ".join(f"{sum(count for _, count in texts):,}" for texts in workloads.values())
    print(f"{hardware}, {torch.get_num_threads()} threads, {word_counts} words. Words a second (F1).")
    print(f"| System | {' | '.join(map(str.title, workloads))} | Latency | Load | Peak memory |")
    print("|---" * (len(workloads) + 4) + "|")
    for name, system in systems.items():
        if any(part in name for part in only.split(",")):
            result = _run_system(system, workloads, device, seconds)
            cells = [
                f"{row['words_per_second']:,.0f} ({format_percent(row['f'])})" for row in result["workloads"].values()
            ]
            cells += [f"{1000 * result['latency_seconds']:.1f} ms", f"{result['load_seconds']:.1f} s"]
            print(f"| {name} | {' | '.join(cells)} | {result['peak_megabytes']:,} MiB |", flush=True)


def list_peers(workspace: Workspace, size: str, device: str) -> dict[str, System]:
    model = workspace.get_model_path(size, MULTILINGUAL)
    directory = SCRATCH_DIRECTORY / load_run_metadata(model)["weights"][:12]

    def cache_export(name: str, write: Callable[[Path], object]) -> Callable[[], Path]:
        def export() -> Path:
            if not (directory / name).exists():
                with write_atomically(directory / name) as path:
                    write(path)
            return directory / name

        return export

    weights = cache_export("hugging-face", lambda path: export_model(model, path))
    baseline = cache_export(
        device, lambda path: write_baseline(weights(), path, docbins=workspace.docbins, device=device)
    )
    peers = {
        "spacy-transformers": System("spacy", baseline, BATCH_SIZES[device]),
        "Hugging Face pipeline": System("hugging_face", weights, (1, 4, 16) if device == "cpu" else (16, 64, 256)),
    }
    if device == "cpu":
        onnx = cache_export("onnx", lambda path: write_onnx(weights(), path))
        peers["ONNX Runtime int8"] = System("onnx", onnx, (1, 4, 16, 32))
        if find_spec("openvino") and find_spec("nncf"):
            openvino = cache_export("openvino", lambda path: write_openvino(onnx(), path, docbins=workspace.docbins))
            peers["OpenVINO int8"] = System("openvino", openvino, (1, 4, 16, 32))
    return peers


def _list_uner_systems(workspace: Workspace, size: str, device: str) -> dict[str, System]:
    def get_model_path() -> Path:
        return workspace.get_model_path(size, MULTILINGUAL)

    systems = {f"uner {size}": System("spacy", get_model_path)}
    if device != "cpu":
        return systems
    systems[f"uner {size}, fp32"] = System("spacy", get_model_path, config={"components.ner.model.precision": "fp32"})
    python = SCRATCH_DIRECTORY / "without-torch/bin/python"  # Thinc imports torch wherever it is installed
    for lite_size in dict.fromkeys([size, "small"]):
        if (model := workspace.get_model_path(lite_size, MULTILINGUAL)).exists():
            install = partial(_install_lite_wheel, model, f"lite_{lite_size}", python)
            systems[f"uner {lite_size}, lite"] = System("spacy", install, python=python)
    return systems


def _install_lite_wheel(model: Path, package: str, python: Path) -> str:
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    wheel = package_model(model, SCRATCH_DIRECTORY, name=package, licence="MIT", lite=True)
    install = [str(python), "-m", "pip", "install", "--quiet", "--constraint", "requirements.lock", str(wheel)]
    subprocess.run(install, check=True, capture_output=True)
    return package


def _run_system(system: System, workloads: dict[str, list[CountedText]], device: str, min_seconds: float) -> Record:
    job = {
        "loader": system.loader,
        "model": str(system.prepare_model()),
        "device": device,
        "config": system.config or {},
        "batch_sizes": system.batch_sizes,
        "min_seconds": min_seconds,
        "texts": {name: [raw.text for raw, _ in texts] for name, texts in workloads.items()},
    }
    SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    (file := SCRATCH_DIRECTORY / "job.json").write_text(json.dumps(job))
    subprocess.run([system.python, Path(__file__).with_name("measure.py"), file], check=True)
    result: dict[str, Any] = json.loads(file.read_text())
    for name, measured in result["workloads"].items():
        counts = SpanCounts()
        for (gold, _), predicted in zip(workloads[name], measured.pop("entities"), strict=True):
            counts.add(gold.entities, [Entity(*span) for span in predicted])
        measured["f"] = counts.compute_scores()["micro"]["f"]
        measured["words_per_second"] = sum(count for _, count in workloads[name]) / measured["seconds"]
    return result
