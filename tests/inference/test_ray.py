"""Worker allocation, and a real local Ray cluster in a network namespace that has only loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from uner.inference.ray_executor import WorkerResources, allocate_resources, select_worker_device

UNSHARE_COMMAND = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
MAIN_WITH_LOOPBACK = """
import fcntl, socket, struct, warnings
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
from uner.cli import main
from uner.inference import stream
import ray.data
warnings.filterwarnings("error", ".*ray_remote_args")
stream.BATCH_RECORDS = 50
main()
"""
TIMEOUT_SECONDS = 240
GPU_NODE = {"CPU": 16.0, "GPU": 1.0}


@pytest.mark.parametrize(
    ("nodes", "device", "worker_count", "expected"),
    [
        ([GPU_NODE], "GPU", 1, (16, 1)),
        ([GPU_NODE], "GPU", 8, (2, 0.125)),
        ([GPU_NODE, {"CPU": 2.0}], "GPU", 3, (5, 0.3333)),
        ([GPU_NODE], "CPU", 8, (2, 0)),
        ([{"CPU": 6.0}, {"CPU": 2.0}], "CPU", 2, (3, 0)),
        ([{"CPU": 2.0}], "CPU", 4, (0.5, 0)),
    ],
)
def test_allocate_resources(nodes, device, worker_count, expected):
    assert allocate_resources(nodes, device, worker_count) == WorkerResources(*expected)


def test_lite_model_runs_on_cpus(model_directory, tmp_path):
    config = (model_directory / "config.cfg").read_text()
    (tmp_path / "config.cfg").write_text(config.replace("uner.Encoder.v1", "xx_uner_lite.LiteEncoder.v1"))
    assert select_worker_device([GPU_NODE], str(tmp_path)) == "CPU"
    assert select_worker_device([GPU_NODE], str(model_directory)) == "GPU"
    assert select_worker_device([{"CPU": 2.0}], str(model_directory)) == "CPU"


def can_isolate_network():
    with suppress(FileNotFoundError):
        return subprocess.run([*UNSHARE_COMMAND, "true"]).returncode == 0
    return False


def find_worker_pids(process):
    namespace, pids = Path(f"/proc/{process.pid}/ns/net").readlink(), []
    assert namespace != Path("/proc/self/ns/net").readlink()
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_worker = b"ray::MapWorker" in (directory / "cmdline").read_bytes()
            if is_worker and (directory / "ns/net").readlink() == namespace:
                pids.append(int(directory.name))
    return pids


def count_journaled_batches():
    return sum(path.read_bytes().count(b"\n") for path in Path().glob(".out.checkpoint/*.journal"))


@contextmanager
def start_ray_run(model_directory):
    """Yield the process once it has journaled a new batch."""
    options = ["-m", model_directory, "-o", "out", "--ray", "--workers=2", "--part-size=70"]
    command = [*UNSHARE_COMMAND, sys.executable, "-c", MAIN_WITH_LOOPBACK, "tag", "in.jsonl", *options]
    initial_count, deadline = count_journaled_batches(), time.monotonic() + TIMEOUT_SECONDS
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=restore_sigint) as process:
        try:
            while count_journaled_batches() <= initial_count:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            process.terminate()


def restore_sigint():
    """A test run that a shell started in the background ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def get_spans(rows):
    return [(row["id"], [(span["start"], span["end"], span["label"]) for span in row["entities"]]) for row in rows]


@pytest.mark.skipif(not can_isolate_network(), reason="this system cannot create a network namespace")
def test_resume_after_interrupt_and_worker_kill(get_rows, write_jsonl, model_directory):
    texts = ["we met Angela Merkel " * (index % 9) + "in Paris" for index in range(3500)]
    write_jsonl("in.jsonl", [{"id": index, "text": text} for index, text in enumerate(texts)])
    with start_ray_run(model_directory) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 130
    journaled_record_count = 50 * count_journaled_batches()
    with start_ray_run(model_directory) as process:
        worker_pids = find_worker_pids(process)
        for pid in worker_pids:  # both, since only one may have a task yet
            os.kill(pid, signal.SIGKILL)
        assert len(worker_pids) == 2 and count_journaled_batches() < 70
        stdout, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == 0
    assert f"Resuming after {journaled_record_count:,} records" in stdout
    parts = sorted(Path("out").iterdir())
    assert len(parts) == 50
    rows = [json.loads(line) for part in parts for line in part.read_text().splitlines()]
    assert get_spans(rows) == get_spans(get_rows("in.jsonl"))
