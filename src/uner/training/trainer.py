"""The training loop. Unlike `spacy train`, it resumes, evaluates its last step, and calibrates."""

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from math import ceil
from pathlib import Path

from spacy.language import Language
from spacy.training import Example
from tqdm import tqdm

from uner.runtime.alignment import get_character_spans
from uner.runtime.calibration import PlattScaler
from uner.runtime.component import get_recognizer
from uner.runtime.torch_backend.losses import Distillation
from uner.training.checkpoint import Evaluation, Tensors, load_checkpoint, save_checkpoint
from uner.training.chunks import ChunkSampler
from uner.training.dataset import BatchDataset, count_loader_workers
from uner.training.settings import resolve_settings
from uner.training.step import TrainingStep

logger = logging.getLogger(__name__)

MIN_EVAL_FREQUENCY = 100  # a short run is evaluated after each quarter, but no more often than this
GPU_SYNC_STEPS = 100  # between reads of the loss from a GPU


def predict_examples(nlp: Language, examples: Sequence[Example]) -> list[Example]:
    docs = nlp.pipe(example.predicted.copy() for example in examples)
    return [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]


class Trainer:
    """Trains the `ner` component as `nlp.config` says, from the checkpoint at `checkpoint_path` if there is one."""

    def __init__(
        self,
        nlp: Language,
        sampler: ChunkSampler,
        dev: Sequence[Example],
        *,
        checkpoint_path: Path,
        fingerprint: str,
        distillation: Distillation | None = None,
    ) -> None:
        self.nlp, self.dev, self.checkpoint_path = nlp, dev, checkpoint_path
        self.recognizer, self.settings = get_recognizer(nlp), resolve_settings(nlp)
        self.backend = self.recognizer.torch_backend
        self.step = TrainingStep(self.backend, dropout=self.settings.dropout, distillation=distillation)
        self.dataset = BatchDataset(
            sampler,
            is_packed=self.backend.classifier.accepts_packed_rows,
            has_fixed_shape=self.step.uses_cuda_graphs,
            micro_batch_count=self.settings.accumulate_gradient,
        )
        self._best_weights: Tensors
        self.state, optimizer_state, self._best_weights = load_checkpoint(checkpoint_path, fingerprint)
        if self.state.step:
            logger.info(f"Continuing from the checkpoint at step {self.state.step:,}.")
            self.step.optimizer.load_state(optimizer_state)
            for _ in range(self.state.step):
                self.settings.optimizer.step_schedules()

    def train(self, *, evaluate_initial_weights: bool) -> None:
        """Leave the component with the weights and the calibration of the best dev evaluation."""
        self._log_step, finalize_logger = self.settings.logger(self.nlp, sys.stdout, sys.stderr)
        try:
            if evaluate_initial_weights and not self.state.step:
                self._evaluate()
            self._run_steps()
        finally:
            finalize_logger()
        self.backend.classifier.load_state_dict(self._best_weights, strict=False)
        self.backend.release_optimizer()
        self.recognizer.calibration = PlattScaler(*self.state.best["calibration"])

    @property
    def is_finished(self) -> bool:
        state, patience = self.state, self.settings.patience
        if patience and state.history and state.history[-1]["step"] - state.best["step"] >= patience:
            return True
        return state.step >= self.settings.max_steps

    def _run_steps(self) -> None:
        state, settings = self.state, self.settings
        checkpoint_seconds = self.nlp.config.interpolate()["recipe"]["checkpoint_seconds"]
        eval_frequency = min(settings.eval_frequency, max(ceil(settings.max_steps / 4), MIN_EVAL_FREQUENCY))
        sync_steps = 1 if self.backend.device.type == "cpu" else GPU_SYNC_STEPS
        start_time, save_time = time.monotonic() - state.seconds, time.monotonic()
        batches = self.dataset.iter_batches(skip=state.step, worker_count=count_loader_workers(self.backend.device))
        bar = tqdm(total=settings.max_steps, initial=state.step, unit="step", smoothing=0.02, mininterval=1)
        with bar, closing(batches):
            while not self.is_finished:
                batch = next(batches)
                self.step(batch, settings.optimizer, seed=settings.seed * 2**32 + state.step)
                settings.optimizer.step_schedules()
                state.step += 1
                state.words += batch.word_count
                bar.update()
                is_evaluated = state.step % eval_frequency == 0 or state.step == settings.max_steps
                is_saved = time.monotonic() - save_time >= checkpoint_seconds
                if is_evaluated or is_saved or state.step % sync_steps == 0:
                    bar.set_postfix_str(f"loss {self._synchronize():.3f}", refresh=False)
                if is_evaluated:
                    self._evaluate()
                else:
                    self._log_step(None)
                state.seconds = time.monotonic() - start_time
                # At the end, a checkpoint protects the run against a failure in quantization, unless the run is short.
                if is_saved or (self.is_finished and state.seconds >= checkpoint_seconds / 5):
                    optimizer_state = self.step.optimizer.get_state()
                    save_checkpoint(self.checkpoint_path, state, optimizer=optimizer_state, best=self._best_weights)
                    save_time = time.monotonic()

    def _synchronize(self) -> float:
        """Read the loss from the device, and return its mean since the previous evaluation."""
        state = self.state
        state.loss_sum += self.step.loss_sum.item()
        self.step.loss_sum.zero_()
        self.step.optimizer.check_gradients_finite()
        return state.loss_sum / max(state.step - (state.history[-1]["step"] if state.history else 0), 1)

    def _evaluate(self) -> None:
        """Score and calibrate on dev, log the result, and copy the weights if they are the best so far."""
        state, self.recognizer.calibration = self.state, PlattScaler()
        examples = predict_examples(self.nlp, self.dev)
        probabilities, is_correct = [], []
        for example in examples:
            gold = get_character_spans(example.reference)
            probabilities += [entity._.score for entity in example.predicted.ents]
            is_correct += [entity in gold for entity in get_character_spans(example.predicted)]
        scores = {name: score or 0.0 for name, score in self.recognizer.score(examples).items()}
        calibration = PlattScaler.fit(probabilities, is_correct)
        evaluation = Evaluation(step=state.step, dev_f=scores["ents_f"], calibration=calibration)
        if state.step:
            evaluation["loss"] = self._synchronize()
        state.history.append(evaluation)
        report = {
            "epoch": int(state.step / self.dataset.sampler.epoch_steps),
            "step": state.step,
            "score": scores["ents_f"],
            "other_scores": scores,
            "losses": {self.recognizer.name: state.loss_sum},
            "checkpoints": [(item["dev_f"], item["step"]) for item in state.history],
            "seconds": int(state.seconds),
            "words": state.words,
        }
        with tqdm.external_write_mode():
            self._log_step(report)
        state.loss_sum = 0.0
        if state.best is evaluation:
            parameters = self.step.optimizer.model_parameters
            self._best_weights = {name: weight.detach().clone() for name, weight in parameters.items()}
