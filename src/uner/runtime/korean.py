"""Splitting case particles off Korean words, so that an entity can end before them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

HANGUL = re.compile("[가-힣]")
# A particle's form depends on the stem's last sound, so the 이 of 하와이 (Hawaii) is not one.
_AFTER_CONSONANT = "은 이 을 과 과의 과는 으로 으로는 으로부터 이다 이라는 이나 이랑"
_AFTER_VOWEL = "는 가 를 와 와의 와는 라는 랑"
_AFTER_VOWEL_OR_RIEUL = "로 로는 로부터"
_AFTER_ANY = "의 에 에는 에도 에서 에서는 에서도 에서의 에게 에게는 한테 까지 부터 보다 처럼 씨 님"
PARTICLES = {  # each with the sounds that it follows
    particle: sounds
    for particles, sounds in [
        (_AFTER_CONSONANT, {"consonant", "rieul"}),
        (_AFTER_VOWEL, {"vowel"}),
        (_AFTER_VOWEL_OR_RIEUL, {"vowel", "rieul"}),
        (_AFTER_ANY, {"consonant", "rieul", "vowel"}),
    ]
    for particle in particles.split()
}
# Particles that are also the last syllable of names, as in 카이로 (Cairo) and 오키나와 (Okinawa). The model decides,
# with this prior added to the logits of its I- tags.
NAME_ENDING_BIASES = {"로": 2.0, "와": 2.0, "에": 0.0, "랑": 0.0, "가": -1.0, "이": -1.0, "은": -1.0}
_AMBIGUOUS_COMPOUNDS = {"로는", "와는", "와의", "에는"}  # also a name's ending and a particle
_HONORIFICS = ("씨", "님")
# Many given names end in 은, and these surnames start few two-syllable nouns.
_FULL_NAME = re.compile("[김박최윤송].은")
_LAST_SYLLABLES = {particle[-1] for particle in PARTICLES}
_MAX_PARTICLE_LENGTH = max(map(len, PARTICLES))
_FINAL_SOUNDS = {"": "vowel", "\u11af": "rieul"}  # by the syllable's final jamo


def split_particles(tokens: Iterable[str]) -> Iterator[str]:
    for token in tokens:
        stem, particle = _split_particle(token)
        yield from (stem[:-1], stem[-1]) if len(stem) > 1 and stem.endswith(_HONORIFICS) else (stem,)
        if particle in _AMBIGUOUS_COMPOUNDS:
            yield from particle
        elif particle:
            yield particle


def _split_particle(word: str) -> tuple[str, str]:
    """Return the stem and the longest particle that can follow it. The only one-syllable stems are honorifics."""
    if word[-1] not in _LAST_SYLLABLES or _FULL_NAME.fullmatch(word):
        return word, ""
    min_stem_length = 1 if word[0].isascii() or word.startswith(_HONORIFICS) else 2
    for index in range(max(len(word) - _MAX_PARTICLE_LENGTH, min_stem_length), len(word)):
        if word[index:] in PARTICLES and _can_follow(word[index:], word[index - 1]):
            return word[:index], word[index:]
    return word, ""


def _can_follow(particle: str, character: str) -> bool:
    final_sound = _FINAL_SOUNDS.get(unicodedata.normalize("NFD", character)[2:], "consonant")
    return final_sound in PARTICLES[particle] or not HANGUL.match(character)
