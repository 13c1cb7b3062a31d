"""Tag sentences that are not in the sample, with the wheel that `make demo` installs."""

import spacy

SENTENCES = [
    "Grace Hopper left New York to work for Remington Rand.",
    "Lise Meitner reiste von Kopenhagen nach Stockholm.",
    "A Nestlé abriu uma fábrica em Fortaleza.",
    "Isaac Asimov nació en Rusia y creció en Brooklyn.",
    "Иван Павлов родился в Рязани.",
    "钱学森从美国回到了北京。",
]

nlp = spacy.load("xx_uner_demo")
for doc in nlp.pipe(SENTENCES):
    print(doc.text)
    for entity in doc.ents:
        print(f"    {entity.label_}  {entity._.score:.2f}  {entity.text}")
print("This model learnt from a small model-labelled sample. Its scores are no benchmark.")
