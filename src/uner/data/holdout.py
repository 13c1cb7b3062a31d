"""Holds out a dev set from training data."""

import logging
from random import Random

from uner.data.sentence import Sentence
from uner.errors import UnerError

DEV_FRACTION = 0.1
MIN_DISTINCT_SENTENCES, MAX_DEV_SENTENCES = 5, 2000

logger = logging.getLogger(__name__)


def split_train_dev(sentences: list[Sentence], name: str) -> tuple[list[Sentence], list[Sentence]]:
    """Return a deterministic (train, dev) split. All copies of a repeated sentence are in the same part."""
    distinct = list(dict.fromkeys(sentence.words for sentence in sentences))
    if len(distinct) < MIN_DISTINCT_SENTENCES:
        raise UnerError(
            f"{name} has too few distinct sentences to hold out a dev set: {len(distinct)}, and the minimum is "
            f"{MIN_DISTINCT_SENTENCES}. Add more, or pass a dev file."
        )
    dev_count = min(max(round(DEV_FRACTION * len(distinct)), 1), MAX_DEV_SENTENCES)
    dev_words = set(Random(0).sample(distinct, dev_count))
    train = [sentence for sentence in sentences if sentence.words not in dev_words]
    dev = [sentence for sentence in sentences if sentence.words in dev_words]
    logger.info(f"{name} has no dev file, so {len(dev):,} of its {len(sentences):,} sentences are held out.")
    return train, dev
