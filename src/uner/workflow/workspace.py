"""The directory layout through which the workflow's steps exchange their results."""

from pathlib import Path
from typing import cast

from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, load_run_metadata
from uner.schemas import ConversionManifest, FetchedCorpus, FetchedFile, FetchManifest
from uner.storage import Record, StrPath, hash_file, read_record

MULTILINGUAL = "xx"  # spaCy's language code for a multilingual pipeline


def get_single_corpus_model_name(corpus: str) -> str:
    """Return the name, used in place of a language code, of the model trained only on `corpus`."""
    return f"transfer/{corpus}"


class Workspace:
    """The paths of assets, DocBins, models, scores and wheels under `root`."""

    def __init__(self, root: StrPath = ".") -> None:
        self.root = Path(root)

    @property
    def assets(self) -> Path:
        return self.root / "assets"

    @property
    def fetch_manifest_path(self) -> Path:
        return self.assets / "fetched.json"

    @property
    def docbins(self) -> Path:
        return self.root / "corpus" / "docbin"

    @property
    def conversion_manifest_path(self) -> Path:
        return self.docbins / "converted.json"

    @property
    def packages(self) -> Path:
        return self.root / "packages"

    @property
    def annotation_cache_path(self) -> Path:
        return self.assets / "answers.sqlite"

    def verify_asset(self, fetched_file: FetchedFile) -> Path:
        path = self.assets / fetched_file["path"]
        if not path.exists() or hash_file(path) != fetched_file["sha256"]:
            raise UnerError(f"{path} is missing or was changed. Run the `fetch` step again.")
        return path

    def load_fetch_manifest(self) -> FetchManifest:
        return cast(FetchManifest, read_record(self.fetch_manifest_path, producing_step="fetch"))

    def load_conversion_manifest(self) -> ConversionManifest:
        return cast(ConversionManifest, read_record(self.conversion_manifest_path, producing_step="convert"))

    def load_usable_corpora(self) -> dict[str, FetchedCorpus]:
        """Return the fetched corpora that were converted."""
        fetched, converted = self.load_fetch_manifest()["corpora"], self.load_conversion_manifest()["corpora"]
        return {name: corpus for name, corpus in fetched.items() if name in converted}

    def get_corpus_files(self, kind: str) -> dict[str, dict[str, Path]]:
        """Return each corpus's files by split. `kind` is "labels" or "treebank"."""
        corpora = self.load_usable_corpora().items()
        return {
            name: {split: self.verify_asset(file) for split, file in corpus[kind].items()} for name, corpus in corpora
        }

    def get_docbin_path(self, corpus: str, split: str) -> Path:
        return self.docbins / f"{corpus}-ud-{split}.spacy"

    def get_training_directory(self, size: str) -> Path:
        return self.root / "training" / size

    def get_model_path(self, size: str, language: str) -> Path:
        return self.get_training_directory(size) / language / "model"

    def get_run_metadata_path(self, size: str, language: str) -> Path:
        return self.get_model_path(size, language) / RUN_METADATA_FILE

    def get_metrics_directory(self, size: str) -> Path:
        return self.root / "metrics" / size

    def get_scores_path(self, size: str, language: str) -> Path:
        return self.get_metrics_directory(size) / language / "scores.json"

    def load_current_scores(self, size: str, language: str) -> Record:
        run = load_run_metadata(self.get_model_path(size, language))
        scores = read_record(self.get_scores_path(size, language), producing_step="evaluate")
        if scores["run"] != run:
            raise UnerError(
                f"The {size} {language} model has changed since it was scored. Run the `evaluate` step again."
            )
        return scores

    def get_predictions_path(self, size: str, language: str, corpus: str) -> Path:
        return self.get_scores_path(size, language).with_name(f"{corpus}.iob2")

    def get_analysis_path(self, name: str) -> Path:
        """Return the path of a result that depends on no trained model."""
        return self.get_metrics_directory("analysis") / f"{name}.json"
