import pytest

from uner.data.detokenization import detokenize_sentence
from uner.data.sentence import Sentence
from uner.data.treebank import RawSentence, project_entities
from uner.runtime.metrics import Entity

TREEBANK = """# text = Fim.
1\tFim\t_
2\t.\t_

# text = Vou à Universidade do Porto
1\tVou\t_
1.1\tvou\t_
2-3\tà\t_
2\ta\t_
3\ta\t_
4\tUniversidade\t_
5-6\tdo\t_
5\tde\t_
6\to\t_
7\tPorto\t_
"""


def build_sentence(text, *entities):
    words = tuple(text.split())
    return Sentence(words, (*[True] * (len(words) - 1), False), tuple(Entity(*entity) for entity in entities))


def test_projection_ignores_sentence_order(tmp_path):
    (tmp_path / "ud.conllu").write_text(TREEBANK)
    unmatched_sentence = build_sentence("Outra frase")
    sentences = [
        build_sentence("Vou a a Universidade de o Porto", (2, 4, "ORG"), (5, 7, "LOC")),
        unmatched_sentence,
        build_sentence("Fim ."),
    ]
    assert project_entities(sentences, tmp_path / "ud.conllu") == (
        [RawSentence("Vou à Universidade do Porto", ((4, 18, "ORG"), (19, 27, "LOC"))), RawSentence("Fim.", ())],
        [unmatched_sentence],
    )


@pytest.mark.parametrize(
    ("language", "tokenized", "span", "expected_text", "expected_entity"),
    [
        ("pt", "Em a Universidade de o Porto", (2, 6), "Na Universidade do Porto", "Universidade do Porto"),
        ("pt", "fala de O Globo por a manhã", (2, 4), "fala de O Globo pela manhã", "O Globo"),
        ("pt", "Ana gosta de ele .", (0, 1), "Ana gosta dele.", "Ana"),
        ("he", "ו ל ישראל , ב ה_ בית", (2, 3), "ולישראל, בבית", "ולישראל"),
        ("he", "דנה נתנה ל_ _הם את תמונה_ _של_ _היא", (0, 1), "דנה נתנה להם את תמונתה", "דנה"),
        ("en", "Ada 's dog does n't bark", (0, 1), "Ada's dog doesn't bark", "Ada"),
        ("da", "de o Aarhus", (2, 3), "de o Aarhus", "Aarhus"),
    ],
)
def test_detokenization(language, tokenized, span, expected_text, expected_entity):
    detokenized = detokenize_sentence(build_sentence(tokenized, (*span, "LOC")), language)
    ((start, end, _),) = detokenized.entities
    assert (detokenized.text, " ".join(detokenized.words[start:end])) == (expected_text, expected_entity)


def test_detokenization_keeps_entities_separate():
    assert len(set(detokenize_sentence(build_sentence("X de o Y", (0, 2, "ORG"), (2, 4, "LOC")), "pt").entities)) == 2
