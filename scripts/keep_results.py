"""Copy the scores and configs of one size into results/, which is committed. No weights or corpus text are copied.

python scripts/keep_results.py base && python scripts/write_tables.py
"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from uner.storage import write_atomically, write_record
from uner.workflow.workspace import MULTILINGUAL, Workspace


def main(
    size: str,
    work_directory: Annotated[Path, typer.Option("--work")] = Path(),
    results_directory: Annotated[Path, typer.Option("--results")] = Path("results"),
) -> None:
    workspace = Workspace(work_directory)
    metrics = workspace.get_metrics_directory(size)
    scored_models = {path.parent.relative_to(metrics).as_posix() for path in metrics.rglob("scores.json")}
    with write_atomically(results_directory / size) as directory:
        for model in sorted({MULTILINGUAL, *scored_models}):
            write_record(directory / model / "scores.json", workspace.load_current_scores(size, model), compact=True)
            shutil.copy(workspace.get_model_path(size, model) / "config.cfg", directory / model)


if __name__ == "__main__":
    typer.run(main)
