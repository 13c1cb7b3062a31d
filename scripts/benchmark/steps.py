"""Duration of the workflow's other steps, through the command line and through Weasel."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from uner.workflow.workspace import MULTILINGUAL, Workspace


def benchmark_steps(source: Path, size: str = "base") -> None:
    """Time the steps around training, in an empty directory, on a copy of the multilingual model of SIZE."""
    with TemporaryDirectory(dir=".") as directory:
        shutil.copytree(
            Workspace(Path()).get_model_path(size, MULTILINGUAL),
            Workspace(Path(directory)).get_model_path(size, MULTILINGUAL),
        )
        model_options = {"size": size, "langs": "none"}
        commands = {
            "fetch": {"source": str(source)},
            "convert": {},
            "evaluate": model_options,
            "package": model_options,
        }
        print("| Step | First run | Up to date | Up to date, through Weasel |\n|---|---|---|---|")
        for name, options in commands.items():
            pairs = [*options.items(), ("work", directory)]
            direct = ["uner", name, *(f"--{key}={value}" for key, value in pairs)]
            weasel = ["weasel", "run", name, ".", *(f"--vars.{key}={value}" for key, value in pairs)]
            print(
                f"| {name} | {' | '.join(f'{_time_command(command):.1f} s' for command in (direct, direct, weasel))} |",
                flush=True,
            )


def _time_command(command: list[str]) -> float:
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    return time.perf_counter() - start_time
