"""The inputs and outputs of one training run."""

from dataclasses import dataclass
from pathlib import Path

from uner.storage import Record


@dataclass(frozen=True)
class TrainingJob:
    language: str
    size: str
    recipe: str  # the name of its section under [recipe]
    docbins: dict[str, dict[Path, str]]  # by split: each DocBin's language
    data: dict[str, Record]  # by split and corpus name: the file's origin, and its DocBin's digest under "docbin"
    credits: Record  # for the model's meta.json: "sources" and "credit"
    parent: Path | None  # the model directory that supplies the initial weights
    model: Path  # the output directory
    checkpoint: Path
    teacher: Path | None = None
    texts: tuple[Path, ...] = ()  # unlabelled files for the teacher to label; `data["texts"]` describes them
    labels: tuple[str, ...] = ()  # to predict even if the training data lacks them
    may_keep_initial_weights: bool = True  # whether `parent` is a candidate in model selection

    @property
    def source_model(self) -> Path | None:
        """The model whose corpus credits and licences this one inherits."""
        return self.parent or self.teacher
