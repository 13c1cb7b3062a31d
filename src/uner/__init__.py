"""Multilingual named entity recognition for spaCy, on the Universal NER corpora. docs/api.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, since torch and spaCy take seconds to import.
_EXPORTS = {
    "Sentence": "data.sentence",
    "TaggingOptions": "inference.records",
    "UnerError": "errors",
    "Workspace": "workflow.workspace",
    "convert_fetched": "workflow.convert",
    "convert_files": "workflow.convert",
    "evaluate_files": "evaluation.predictions",
    "evaluate_models": "workflow.evaluate",
    "evaluate_seeds": "workflow.seeds",
    "evaluate_system": "workflow.benchmark",
    "export_model": "packaging.huggingface",
    "fetch_corpora": "workflow.fetch",
    "load_catalogue": "workflow.catalogue",
    "load_pipeline": "pipelines",
    "package_model": "workflow.package",
    "package_models": "workflow.package",
    "read_annotated": "data.reader",
    "score_files": "evaluation.files",
    "serve_model": "inference.server",
    "tag_inputs": "inference.tag",
    "train_from_files": "workflow.finetune",
    "train_models": "workflow.train",
    "train_seeds": "workflow.seeds",
    "write_file_report": "reporting.file_report",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from uner.data.reader import read_annotated as read_annotated
    from uner.data.sentence import Sentence as Sentence
    from uner.errors import UnerError as UnerError
    from uner.evaluation.files import score_files as score_files
    from uner.evaluation.predictions import evaluate_files as evaluate_files
    from uner.inference.records import TaggingOptions as TaggingOptions
    from uner.inference.server import serve_model as serve_model
    from uner.inference.tag import tag_inputs as tag_inputs
    from uner.packaging.huggingface import export_model as export_model
    from uner.pipelines import load_pipeline as load_pipeline
    from uner.reporting.file_report import write_file_report as write_file_report
    from uner.workflow.benchmark import evaluate_system as evaluate_system
    from uner.workflow.catalogue import load_catalogue as load_catalogue
    from uner.workflow.convert import convert_fetched as convert_fetched
    from uner.workflow.convert import convert_files as convert_files
    from uner.workflow.evaluate import evaluate_models as evaluate_models
    from uner.workflow.fetch import fetch_corpora as fetch_corpora
    from uner.workflow.finetune import train_from_files as train_from_files
    from uner.workflow.package import package_model as package_model
    from uner.workflow.package import package_models as package_models
    from uner.workflow.seeds import evaluate_seeds as evaluate_seeds
    from uner.workflow.seeds import train_seeds as train_seeds
    from uner.workflow.train import train_models as train_models
    from uner.workflow.workspace import Workspace as Workspace
else:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_EXPORTS]
