"""The public API and the CLI's entry point."""

import logging
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from weasel.util import load_project_config

import uner as library
from uner.cli import app, unquote_option
from uner.cli.printing import log_to_console, redirect_progress_to_stderr


def test_import_is_lazy():
    code = "import sys, uner.cli; print({'torch', 'spacy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_exports_resolve_and_are_documented():
    documentation = Path("docs/api.md").read_text(encoding="utf-8")
    for name in library.__all__:
        assert getattr(library, name).__name__ == name
        assert f"`{name}" in documentation
    assert not hasattr(library, "unknown")


def test_version_option(uner):
    assert uner("--version") == f"uner {library.__version__}\n"


@pytest.mark.parametrize(("as_json", "expected"), [(False, ("info\n", "warning\n")), (True, ("", "info\nwarning\n"))])
def test_log_streams(capsys, as_json, expected):
    with log_to_console(), redirect_progress_to_stderr(as_json):
        logging.getLogger("uner.module").info("info")
        logging.getLogger("uner.module").warning("warning")
    assert capsys.readouterr() == expected


@pytest.mark.parametrize("is_posix", [True, False], ids=["posix", "windows"])
def test_project_commands_pass_paths_unchanged(is_posix):
    path = "C:/Users/Zoë O'Neil/my work"
    names = ("source", "encoder", "catalogue", "work")
    project = load_project_config(Path(), overrides={f"vars.{name}": path for name in names})
    scripts = [line for command in project["commands"] for line in command["script"] if " -m uner " in line]
    assert len(scripts) == 18
    for script in scripts:
        name, *arguments = map(unquote_option, shlex.split(script, posix=is_posix)[3:])
        command = get_command(app).commands[name]
        values = command.make_context(name, list(arguments)).params
        assert f"--work={path}" in arguments
        assert [value for value in values.values() if isinstance(value, str) and '"' in value] == []
        assert all(argument.startswith("--") for argument in arguments)
