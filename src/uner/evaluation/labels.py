"""Maps a system's labels to those of the gold data."""

import logging
from collections.abc import Collection, Mapping

from uner.errors import UnerError
from uner.runtime.metrics import UNER_LABELS

IGNORED, WILDCARD = "O", "*"
logger = logging.getLogger(__name__)


class LabelMapper:
    """`label_map` maps a system's label to a gold label, or to "O" to ignore it. The key "*" covers unmatched labels.

    An unmatched label is an error, since its entities would silently count as false positives.
    """

    def __init__(
        self, system_labels: Collection[str], gold_labels: Collection[str], label_map: Mapping[str, str]
    ) -> None:
        self._label_map, self._gold_labels = label_map, sorted(gold_labels)
        targets = {*gold_labels, *UNER_LABELS, IGNORED}
        if invalid := [f"{old}={new}" for old, new in label_map.items() if new not in targets and new != old]:
            raise UnerError(f"--label-map {','.join(invalid)} matches no gold label: {', '.join(self._gold_labels)}.")
        if system_labels and (unused := label_map.keys() - {*system_labels, WILDCARD}):
            logger.warning(f"--label-map names labels that the model does not have: {', '.join(sorted(unused))}.")
        # If the system covers every gold label, a missing PER, ORG or LOC only means that the data has none.
        covered = {label_map.get(label, label).upper() for label in system_labels}
        absent = UNER_LABELS if covered >= {label.upper() for label in gold_labels} else ()
        self._spellings = {label.upper(): label for label in (*absent, *gold_labels)}
        self._check_labels(system_labels)

    def map_label(self, label: str) -> str | None:
        """Return None for an ignored label. A component may predict labels that it does not declare."""
        self._check_labels([label])
        return None if (target := self._find_target(label)) == IGNORED else target

    def _find_target(self, label: str) -> str | None:
        return self._label_map.get(label) or self._spellings.get(label.upper()) or self._label_map.get(WILDCARD)

    def _check_labels(self, labels: Collection[str]) -> None:
        if unmatched := sorted(label for label in labels if not self._find_target(label)):
            raise UnerError(
                f"The model's labels {', '.join(unmatched)} match no gold label ({', '.join(self._gold_labels)}). "
                "Pass --label-map, as in --label-map 'PERSON=PER,GPE=LOC,*=O'. LABEL=O ignores a label, *=O ignores "
                "all unmatched ones, and LABEL=LABEL counts its entities as errors."
            )
