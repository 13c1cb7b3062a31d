"""A single file from which an interrupted run resumes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from uner.errors import UnerError
from uner.storage import check_format, write_atomically

CHECKPOINT_FORMAT = 2  # 2 adds losses, the gates and the fp16 loss scale
Tensors = dict[str, torch.Tensor]


class Evaluation(TypedDict):
    step: int
    dev_f: float
    calibration: tuple[float, float]
    loss: NotRequired[float]  # the mean over the steps since the previous evaluation


@dataclass
class TrainerState:
    """The learning rate, the data order and the dropout masks follow from `step`. Field names are stored keys."""

    fingerprint: str
    step: int = 0
    words: int = 0
    seconds: float = 0.0
    history: list[Evaluation] = field(default_factory=list)
    loss_sum: float = 0.0  # since the previous evaluation

    @property
    def best(self) -> Evaluation:
        """The earliest of the best evaluations."""
        return max(self.history, key=lambda evaluation: evaluation["dev_f"])


def save_checkpoint(path: Path, state: TrainerState, *, optimizer: Tensors, best: Tensors) -> None:
    tensors = {
        f"{part}:{name}": t for part, group in (("optimizer", optimizer), ("best", best)) for name, t in group.items()
    }
    with write_atomically(path) as partial:
        try:
            save_file(tensors, partial, {"format": str(CHECKPOINT_FORMAT), "progress": json.dumps(asdict(state))})
        except SafetensorError as error:  # its wrapper for a full disk
            raise OSError(str(error)) from error


def load_checkpoint(path: Path, fingerprint: str) -> tuple[TrainerState, Tensors, Tensors]:
    """Return the trainer's state, the optimizer's and the best weights. All are empty if `fingerprint` differs."""
    parts: dict[str, Tensors] = {"optimizer": {}, "best": {}}
    state = TrainerState(fingerprint)
    if path.exists():
        try:
            with safe_open(path, "pt") as file:
                check_format(path, int(file.metadata()["format"]), CHECKPOINT_FORMAT)
                saved = TrainerState(**json.loads(file.metadata()["progress"]))
                if saved.fingerprint == fingerprint:
                    state = saved
                    for key in file.keys():  # noqa: SIM118
                        part, _, name = key.partition(":")
                        parts[part][name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            raise UnerError(f"{path} is corrupt ({error}). Delete it to train this model from the start.") from error
    return state, parts["optimizer"], parts["best"]
