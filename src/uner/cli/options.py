"""Options that several commands share, and their parsers."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

DEFAULT_CATALOGUE = Path("corpus/catalogue.toml")
DEFAULT_MODEL = "xx_uner_trf"
DEFAULT_WORK_DIRECTORY = Path()

CatalogueOption = Annotated[Path, Option("--catalogue", help="The catalogue of corpora.")]
WorkOption = Annotated[Path, Option("--work", help="The directory for assets, DocBins, models, scores and wheels.")]
SizeOption = Annotated[
    str, Option("--size", help="small, base or large. auto: the size in --work, or large on a GPU and base on a CPU.")
]
LanguagesOption = Annotated[str, Option("--langs", help="The monolingual models: all, none, or a list such as da,pt.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")]
ModelOption = Annotated[str, Option("--model", "-m", help="An installed pipeline's name, or a model directory.")]
EncodingOption = Annotated[str, Option("--encoding", help="The text files' encoding.")]
EncoderOption = Annotated[str, Option("--encoder", help="A Hugging Face name or a directory. Default: the size's.")]
SettingsOption = Annotated[str, Option("--set", help="Config overrides, such as recipe.joint.epochs=1.")]
SourceOption = Annotated[str, Option("--source", help="A directory of clones to read offline. Default: $UNER_DATA.")]
SeedsOption = Annotated[str, Option("--seeds", help="Separate runs, such as 0,1,2. Default: one run.")]
OverwriteOption = Annotated[
    str, Option("--overwrite", metavar="true|false", help="Replace a model or checkpoint trained with other inputs.")
]


def parse_boolean(value: str, option: str) -> bool:
    """Weasel cannot pass a flag conditionally, so its boolean options take a value."""
    if value.lower() not in ("true", "false"):
        raise BadParameter(f"Expected true or false, got {value!r}.", param_hint=option)
    return value.lower() == "true"


def parse_seeds(seeds: str) -> list[int]:
    try:
        return [int(seed) for seed in seeds.split(",")] if seeds else []
    except ValueError:
        raise BadParameter(f"Expected integers such as 0,1,2, got {seeds!r}.", param_hint="--seeds") from None


def parse_label_map(label_map: str) -> dict[str, str]:
    return dict(_parse_pairs(label_map, "--label-map", "MODEL_LABEL=GOLD_LABEL"))


def _parse_pairs(text: str, option: str, syntax: str) -> Iterator[tuple[str, str]]:
    for pair in filter(None, text.split(",")):
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            raise BadParameter(f"Expected {syntax}, got {pair!r}.", param_hint=option)
        yield key, value


def parse_source(source: str) -> Path | None:
    source = source or os.environ.get("UNER_DATA", "")  # Weasel passes an empty source when none is set
    return Path(source).expanduser() if source else None


def parse_settings(settings: str, encoder: str) -> dict[str, Any]:
    overrides: dict[str, Any] = {"components.ner.model.name": encoder} if encoder else {}
    for key, value in _parse_pairs(settings, "--set", "section.name=value"):
        try:
            overrides[key] = json.loads(value)
        except ValueError:
            overrides[key] = value
    return overrides
