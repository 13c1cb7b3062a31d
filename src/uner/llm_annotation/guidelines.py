"""The annotation guidelines in the prompt."""

from pathlib import Path
from typing import NamedTuple

from uner.data.textfile import TextFile
from uner.errors import UnerError

SUMMARY_PATH = Path(__file__).with_name("guidelines.md")


class Guidelines(NamedTuple):
    name: str
    text: str


def read_guidelines(path: Path, *, encoding: str = "utf-8") -> Guidelines:
    text = "\n".join(line.rstrip() for _, line in TextFile(path, encoding).read_lines()).strip()
    if not text:
        raise UnerError(f"The guidelines in {path} are empty.")
    return Guidelines("uner's summary" if path == SUMMARY_PATH else path.name, text)
