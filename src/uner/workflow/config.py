"""Reading a model size's config, with overrides."""

from typing import Any

from confection import Config

from uner.errors import UnerError
from uner.project import find_project_file
from uner.training.recipe import OPTIONAL_SETTINGS

_MODEL = "components.ner.model"
# Settings that may be overridden although a config file omits them, each with a value of its type.
_OPTIONAL_KEYS = {
    "training.accumulate_gradient": 1,
    "components.ner.pruning_threshold": 0.0,
    f"{_MODEL}.halt_after": 0,
    f"{_MODEL}.drop_after": 0,
    f"{_MODEL}.revision": "",
}


def load_config(size: str, overrides: dict[str, Any]) -> Config:
    """An unknown key is refused, since spaCy would ignore a misspelt one in [recipe]."""
    path = find_project_file(f"configs/{size}.cfg")
    if not path.is_file():
        sizes = ", ".join(sorted(path.stem for path in find_project_file("configs").glob("*.cfg")))
        raise UnerError(f"There is no size {size}. The configs are: {sizes}.")
    config = Config().from_disk(path, interpolate=False)
    model = config["components"]["ner"]["model"]
    if overrides.get(f"{_MODEL}.name", model["name"]) != model["name"]:
        for name in ("revision", "halt_after", "drop_after"):  # these were chosen for the config's own encoder
            model.pop(name, None)
    for key, value in overrides.items():
        *parents, name = key.split(".")
        section: Any = config
        for parent in parents:
            section = section.get(parent) if isinstance(section, dict) else None
        if key in _OPTIONAL_KEYS:
            section.setdefault(name, _OPTIONAL_KEYS[key])
        elif (
            parents[:1] == ["recipe"]
            and name in OPTIONAL_SETTINGS
            and isinstance(section, dict)
            and "epochs" in section
        ):
            section.setdefault(name, 0 if name == "batch_pieces" else 0.0)
        if not isinstance(section, dict) or name not in section or isinstance(section[name], dict):
            raise UnerError(f"{path.name} has no setting {key}.")
        if key == "recipe.spacy_train_steps":
            raise UnerError(f"{key} applies only to `spacy train`. Set training.max_steps or recipe.joint.epochs.")
        is_numeric = isinstance(section[name], int | float) or key == "training.max_steps"
        if is_numeric and not isinstance(value, int | float | None):
            raise UnerError(f"{key} must be a number, got {value!r}.")
        section[name] = float(value) if isinstance(section[name], float) and value is not None else value
    return config
