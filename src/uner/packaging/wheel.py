"""Writing a trained pipeline as a wheel that includes a copy of the runtime."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED

from confection import Config
from wheel.wheelfile import WheelFile

from uner.integrity import list_component_files
from uner.packaging.licence import join_licences
from uner.packaging.naming import GENERATOR_HEADER
from uner.packaging.saved import TOKENIZER_RULES_FILE
from uner.runtime import RUNTIME
from uner.runtime.files import TORCH_FILES
from uner.storage import Record, write_atomically

# scripts/check_wheel_dependencies.py runs the wheels at these lower bounds.
_SPACY_VERSIONS = ">=3.8.13,<3.9"
_LITE_RANGES = {
    "numpy": ">=2.3.2,<3",
    "onnxruntime": ">=1.24.1,<2",
    "safetensors": ">=0.5,<1",
    "spacy": _SPACY_VERSIONS,
    "tokenizers": ">=0.21,<1",  # 1.0 has no Tokenizer.from_buffer
}
_FULL_RANGES = _LITE_RANGES | {
    "spacy-transformers": ">=2.0.3,<2.1",
    "tokenizers": ">=0.22.1,<1",  # the lowest that installs with transformers 5
    "torch": ">=2.11,<3",  # for torch.cpu.get_capabilities
    "transformers": ">=5,<6",
}
# A saved pipeline's registry names start with "uner", or with the name of the wheel that it was loaded from.
_RUNTIME_PREFIX = re.compile(r"^(?!spacy\.)\w+(?=\.(?:Tokenizer|Encoder|LiteEncoder|SpanScorer)\.v1$)")

_INIT = '''"""{description}"""

from pathlib import Path

__version__ = "{version}"


def load(**overrides):
    from spacy.util import load_model_from_path

    from .runtime import registry  # noqa: F401

    return load_model_from_path(Path(__file__).parent / "model", **overrides)
'''

_ENTRY_POINTS = """[spacy_models]
{package} = {package}

[spacy_factories]
{package}_ner = {package}.runtime.registry:make_recognizer

[spacy_tokenizers]
{package}.Tokenizer.v1 = {package}.runtime.registry:make_tokenizer
"""


def get_requirements(*, lite: bool) -> list[str]:
    return [name + versions for name, versions in (_LITE_RANGES if lite else _FULL_RANGES).items()]


def write_wheel(
    target: Path, model: Path, *, package: str, meta: Record, card: str, fingerprint: str, lite: bool
) -> None:
    dist_info = f"{package}-{meta['version']}.dist-info"
    library = distribution("uner")
    meta = {
        **json.loads((model / "meta.json").read_text(encoding="utf-8")),
        **meta,
        "spacy_version": _SPACY_VERSIONS,
        "requirements": get_requirements(lite=lite),
    }
    headers = [
        ("Metadata-Version", "2.4"),
        ("Name", package),
        ("Version", meta["version"]),
        ("Summary", meta["description"]),
        ("License-Expression", join_licences([meta["license"], "MIT"])),  # the weights' and the code's
        ("License-File", "LICENSE"),
        ("Requires-Python", library.metadata["Requires-Python"]),
        *(("Requires-Dist", requirement) for requirement in meta["requirements"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    excluded_files = TORCH_FILES if lite else ()
    code = [file for file in sorted(RUNTIME.rglob("*.py")) if not (lite and file.parent.name == "torch_backend")]
    component = json.loads((model / "ner/component.json").read_text(encoding="utf-8"))
    component["files"] = [name for name in component["files"] if name not in excluded_files]
    texts = {
        f"{package}/__init__.py": _INIT.format(**meta),
        f"{package}/README.md": card,
        f"{package}/meta.json": json.dumps(meta, indent=1),
        f"{package}/model/meta.json": json.dumps(meta, indent=1),
        f"{package}/model/config.cfg": _build_inference_config(model, package, lite=lite),
        f"{package}/model/ner/component.json": json.dumps(component, indent=1),
        f"{package}/model/vocab/strings.json": json.dumps(component["labels"]),
        **{
            f"{package}/runtime/{file.relative_to(RUNTIME).as_posix()}": file.read_text(encoding="utf-8")
            for file in code
        },
        f"{dist_info}/METADATA": "".join(f"{name}: {value}\n" for name, value in headers) + "\n" + card,
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\n{GENERATOR_HEADER}Root-Is-Purelib: true\nTag: py3-none-any\n",
        f"{dist_info}/entry_points.txt": _ENTRY_POINTS.format(package=package),
        f"{dist_info}/licenses/LICENSE": f"The weights are under {meta['license']}. The code's licence follows.\n\n"
        + str(library.read_text("licenses/LICENSE")),
    }
    with write_atomically(target) as partial, WheelFile(partial, "w") as wheel:
        wheel.comment = fingerprint.encode()
        for file in [*list_component_files(model), *model.glob(TOKENIZER_RULES_FILE)]:
            name = f"{package}/model/{file.relative_to(model).as_posix()}"
            if name not in texts and file.name not in excluded_files:
                is_weights = file.suffix in (".safetensors", ".onnx")
                wheel.write(str(file), name, ZIP_STORED if is_weights else ZIP_DEFLATED)
        for name, text in texts.items():
            wheel.writestr(name, text)


def _build_inference_config(model: Path, package: str, *, lite: bool) -> str:
    """Return the model's config without training sections, with registry names prefixed by `package`."""
    from spacy.language import DEFAULT_CONFIG

    trained = Config().from_disk(model / "config.cfg")
    config = DEFAULT_CONFIG.merge({"nlp": trained["nlp"], "components": trained["components"]})
    ner = config["components"]["ner"]
    if lite:
        ner["model"] = {"@architectures": "uner.LiteEncoder.v1"}
    else:
        ner["model"]["name"] = get_public_encoder_name(ner["model"]["name"])
    ner["factory"] = f"{package}_ner"
    for section in (config["nlp"]["tokenizer"], ner["model"], ner["scorer"] or {}):
        for key, value in section.items():
            if key.startswith("@"):
                section[key] = _RUNTIME_PREFIX.sub(package, value)
    return config.to_str(interpolate=False)


def get_public_encoder_name(encoder: str) -> str:
    """Return a Hugging Face name unchanged, and the last component of a local path."""
    return Path(encoder).name if Path(encoder).is_absolute() or Path(encoder).is_dir() else encoder
