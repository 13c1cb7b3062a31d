import json
from pathlib import Path

import pytest


@pytest.fixture
def run_tag(uner, model_directory, tmp_path, monkeypatch):
    """Run `uner tag` in `tmp_path`, and return its standard output."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: uner("tag", "--model", model_directory, *arguments)


@pytest.fixture
def get_rows(run_tag):
    """Run `uner tag`, and return its parsed JSON Lines."""
    return lambda *arguments: [json.loads(line) for line in run_tag(*arguments).splitlines()]


@pytest.fixture
def write_jsonl(run_tag):
    return lambda name, rows: Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def read_jsonl(run_tag):
    return lambda name: [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.fixture
def get_error_lines(run_tag, capsys):
    """Run `uner tag` on an input that has errors, and return the message of each by its line number."""

    def run(name, *arguments):
        with pytest.raises(SystemExit, match=r"Errors in the input|no valid record"):
            run_tag(name, *arguments)
        errors = [line.split(":", 2) for line in capsys.readouterr().err.splitlines() if line.startswith(f"{name}:")]
        assert len({line_number for _, line_number, _ in errors}) == len(errors)
        return {int(line_number): message for _, line_number, message in errors}

    return run
