"""The project template: locating its files, and copying it to a new directory."""

import shutil
from pathlib import Path

from uner.errors import UnerError

# pyproject.toml copies these into the library's wheel. A checkout has them at its root.
TEMPLATE_PATHS = (
    "project.yml",
    ".gitignore",
    "configs",
    "corpus/catalogue.toml",
    "corpus/published.toml",
    "corpus/sample",
    "packages/card.md.jinja",
    "scripts/demo.py",
)
_BUNDLED_TEMPLATE = Path(__file__).parent / "template"
TEMPLATE = _BUNDLED_TEMPLATE if _BUNDLED_TEMPLATE.exists() else Path(__file__).parents[2]


def find_project_file(name: str) -> Path:
    """Return the working directory's file if that is a project, and otherwise the template's."""
    return Path(name) if Path("project.yml").exists() and Path(name).exists() else TEMPLATE / name


def write_project(directory: Path) -> None:
    if existing_paths := [name for name in (*TEMPLATE_PATHS, "Makefile") if (directory / name).exists()]:
        raise UnerError(f"{directory} already contains {', '.join(existing_paths)}. Pass a new directory.")
    for name in TEMPLATE_PATHS:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if (TEMPLATE / name).is_dir():
            shutil.copytree(TEMPLATE / name, directory / name)
        else:
            shutil.copyfile(TEMPLATE / name, directory / name)
    (directory / "Makefile").write_text(".PHONY: demo\n\ndemo:\n\tweasel run demo\n", encoding="utf-8")
