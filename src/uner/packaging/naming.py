"""Validation of a wheel's distribution name and version."""

import keyword
import re
import sys
from importlib.metadata import distributions
from importlib.util import find_spec

from packaging.version import InvalidVersion, Version

from uner import __version__
from uner.errors import UnerError

GENERATOR_HEADER = "Generator: uner\n"


def check_package_name(package: str) -> None:
    """Refuse a name that cannot be imported, or whose wheel would replace or shadow another package."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", package):
        raise UnerError(f"--name must be lower-case letters and digits, joined by underscores, got {package!r}.")
    if keyword.iskeyword(package) or package in sys.stdlib_module_names or _is_other_package(package):
        raise UnerError(f"--name {package} is a Python keyword or the name of another package. Try {package}_ner.")


def _is_other_package(package: str) -> bool:
    if installed := next(iter(distributions(name=package)), None):
        return GENERATOR_HEADER not in (installed.read_text("WHEEL") or "")
    spec = find_spec(package)
    return bool(spec and spec.origin)


def resolve_version(version: str, *, size: str, fingerprint: str) -> str:
    """Normalize `version`. If it is empty, derive a local version that changes with the wheel's content."""
    size_label = re.sub("[^a-z0-9]", "", size.lower()) or "model"
    try:
        return str(Version(version or f"{__version__}+{size_label}.{fingerprint[:8]}"))
    except InvalidVersion as error:
        raise UnerError(f"--version must be a PEP 440 version, such as 1.2.0, got {version!r}.") from error
