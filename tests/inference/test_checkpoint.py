import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from uner.cli import app
from uner.inference import stream

TEXTS = [f"we met Angela Merkel in Paris {index}" for index in range(10)]
PAUSE_IN_THIRD_BATCH = """
import sys
from uner.cli import main
from uner.inference import stream

def predict_or_pause(nlp, texts, predict_texts=stream.predict_texts):
    if texts[0].endswith("4"):
        print("paused", flush=True)
        sys.stdin.read()
    return predict_texts(nlp, texts)

stream.BATCH_RECORDS, stream.predict_texts = 2, predict_or_pause
main()
"""


class PredictionSpy:
    def __init__(self):
        self.texts, self.interrupt_at, self.predict_texts = [], None, stream.predict_texts

    def __call__(self, nlp, texts):
        if self.interrupt_at in texts:
            self.texts, self.interrupt_at = [], None
            raise KeyboardInterrupt
        self.texts += texts
        return self.predict_texts(nlp, texts)


@pytest.fixture
def spy(write_jsonl, monkeypatch):
    write_jsonl("a.jsonl", [{"text": text, "body": text} for text in TEXTS])
    monkeypatch.setattr(stream, "BATCH_RECORDS", 2)
    monkeypatch.setattr(stream, "predict_texts", spy := PredictionSpy())
    return spy


@pytest.fixture
def interrupt_tag(run_tag, spy):
    def run(*arguments):
        spy.interrupt_at = TEXTS[4]
        with pytest.raises(SystemExit, match="130"):
            run_tag(*arguments)

    return run


def read_output(path):
    return [file.read_bytes() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]


@pytest.mark.parametrize("options", ["--format=jsonl", "--format=parquet", "--format=iob2", "--part-size=3"])
def test_resume_after_interrupt(run_tag, interrupt_tag, spy, options):
    run_tag("a.jsonl", "-o", "expected", options)
    interrupt_tag("a.jsonl", "-o", "actual", options)
    assert not Path("actual").exists()
    assert "Resuming after 4 records" in run_tag("a.jsonl", "-o", "actual", options)
    assert spy.texts == TEXTS[4:]
    assert read_output(Path("actual")) == read_output(Path("expected"))
    assert sorted(path.name for path in Path().iterdir()) == ["a.jsonl", "actual", "expected"]


def test_lock_and_resume_after_kill(run_tag, spy, model_directory):
    output = Path("out.jsonl")
    output.write_text("old")
    Path("link.jsonl").symlink_to(output)
    command = [sys.executable, "-c", PAUSE_IN_THIRD_BATCH, "tag", "a.jsonl", "-m", model_directory, "-o", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            for alias in (output, "link.jsonl"):
                with pytest.raises(SystemExit, match="Another process is writing"):
                    run_tag("--text", "Paris", "-o", alias)
        finally:
            process.kill()
    assert (process.returncode, output.read_text()) == (-signal.SIGKILL, "old")
    run_tag("a.jsonl", "-o", output)
    assert spy.texts == TEXTS[4:]
    assert output.read_text() == run_tag("a.jsonl")


def test_resume_after_full_disk(run_tag, spy):
    expected, limits = run_tag("a.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))  # truncates the journal within an entry
    try:
        with pytest.raises(SystemExit, match="run the same command again"):
            run_tag("a.jsonl", "-o", "out.jsonl")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    spy.texts.clear()
    run_tag("a.jsonl", "-o", "out.jsonl")
    assert 0 < len(spy.texts) < len(TEXTS)
    assert Path("out.jsonl").read_text() == expected


@pytest.mark.parametrize("setting", ["inputs", "model", "options"])
def test_changed_setting_does_not_resume(interrupt_tag, spy, model_directory, capsys, setting):
    model = shutil.copytree(model_directory, Path("model"))
    arguments = ["a.jsonl", "-o", "out.jsonl", "-m", "model"]
    interrupt_tag(*arguments)
    if setting == "options":
        arguments.append("--text-field=body")
    else:
        os.utime("a.jsonl" if setting == "inputs" else model / "ner/component.json", (0, 0))
    app(["tag", *arguments], standalone_mode=False)
    assert f"differs in its {setting}." in capsys.readouterr().err
    assert spy.texts == TEXTS


def test_run_with_other_options_keeps_earlier_journal(run_tag, interrupt_tag, spy):
    interrupt_tag("a.jsonl", "-o", "out.jsonl")
    interrupt_tag("a.jsonl", "-o", "out.jsonl", "--text-field=body")
    run_tag("a.jsonl", "-o", "out.jsonl")
    assert spy.texts == TEXTS[4:]


def test_changed_stdin_is_predicted_again(run_tag, interrupt_tag, read_jsonl, spy, monkeypatch):
    changed_texts = [*TEXTS[:2], "with Siemens", *TEXTS[3:]]
    for run, texts in ((interrupt_tag, TEXTS), (run_tag, changed_texts)):
        Path("piped").write_text("\n".join(texts))
        with Path("piped").open() as piped:
            monkeypatch.setattr("sys.stdin", piped)
            run("-o", "out.jsonl")
    assert spy.texts == changed_texts[2:]
    assert [entity["text"] for entity in read_jsonl("out.jsonl")[2]["entities"]] == ["Siemens"]
