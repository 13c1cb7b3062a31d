"""Install a model's wheels at the lower bounds of their requirements, beside Presidio, and compare their results.

Run it after changing the runtime or the ranges in src/uner/packaging/wheel.py. It downloads several gigabytes.
"""

import json
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from uner import package_model
from uner.packaging.wheel import get_requirements

PACKAGE = "xx_uner_check"
MAX_SCORE_DIFFERENCE = 0.05  # int8 scores vary between releases of the dependencies
# Prints the entities and scores of the pipeline sys.argv[1], after each way of using it.
PROBE = """
import json, sys
import spacy
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from spacy.training import Example

def predict(nlp):
    docs = nlp.pipe(["we met Angela Merkel in Paris", "我住在北京", "we visited Siemens and " * 60])
    return [(ent.text, ent.label_, ent._.score) for doc in docs for ent in doc.ents]

nlp = spacy.load(sys.argv[1])
results = {"int8": predict(nlp)}
nlp.to_disk("saved")
assert "Merkel" not in open("saved/vocab/strings.json", encoding="utf-8").read()
results["saved"] = predict(spacy.load("saved"))
engine = SpacyNlpEngine()
engine.nlp = {"en": nlp}
matches = AnalyzerEngine(nlp_engine=engine).analyze("we met Angela Merkel in Paris", "en", ["PERSON", "LOCATION"])
results["presidio"] = sorted((match.start, match.entity_type, match.score) for match in matches)
if sys.argv[2] == "full":
    nlp = spacy.load(sys.argv[1], config={"components.ner.model.precision": "float"})
    results["float"] = predict(nlp)
    nlp.update([Example.from_dict(nlp.make_doc("in Paris"), {"entities": [(3, 8, "LOC")]})], sgd=nlp.resume_training())
    nlp.to_disk("tuned")
    results["tuned"] = predict(spacy.load("tuned"))
print(json.dumps(results))
"""


def run_probe(python: str | Path, pipeline: str | Path, variant: str) -> dict[str, list[list[Any]]]:
    with TemporaryDirectory() as directory:
        return json.loads(subprocess.check_output([python, "-c", PROBE, pipeline, variant], cwd=directory))


def install_lower_bounds(model: Path, environment: Path, variant: str) -> Path:
    """Return the Python executable of `environment`."""
    pins = [line.partition(",")[0].replace(">=", "==") for line in get_requirements(lite=variant == "lite")]
    print(f"{variant}: {' '.join(pins)}", flush=True)
    if not environment.exists():
        venv.create(environment, with_pip=True)
    with TemporaryDirectory() as directory:
        wheel = package_model(model, directory, name=PACKAGE, lite=variant == "lite")
        pip = [str(environment / "bin/pip"), "install", "--quiet", "--no-compile", "--only-binary=:all:"]
        subprocess.run([*pip, wheel, "presidio-analyzer", *pins], check=True)
    return environment / "bin/python"


def check_wheels(
    model: Annotated[Path, typer.Argument(exists=True, resolve_path=True)],
    directory: Annotated[Path, typer.Argument(resolve_path=True, help="For the two environments, which are reused.")],
) -> None:
    expected = run_probe(sys.executable, model, "full")
    for variant in ("lite", "full"):
        actual = run_probe(install_lower_bounds(model, directory / variant, variant), PACKAGE, variant)
        for name, entities in actual.items():
            if not entities or [entity[:2] for entity in entities] != [entity[:2] for entity in expected[name]]:
                sys.exit(f"{variant}, {name}: expected the entities {expected[name]}, got {entities}.")
            difference = max(abs(first[2] - second[2]) for first, second in zip(entities, expected[name], strict=True))
            print(f"  {name}: {len(entities)} equal entities, whose scores differ by at most {difference:.1e}")
            if difference > MAX_SCORE_DIFFERENCE:
                sys.exit(f"The scores may differ by at most {MAX_SCORE_DIFFERENCE}.")


if __name__ == "__main__":
    typer.run(check_wheels)
