"""The inference code of a model wheel. Each wheel contains a copy, so imports here are relative."""

from pathlib import Path

RUNTIME = Path(__file__).parent
