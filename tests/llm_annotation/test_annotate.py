"""`uner annotate` against a mock server on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from uner.data.reader import read_annotated
from uner.llm_annotation.answers import Mention, map_mentions, parse_answer
from uner.llm_annotation.guidelines import SUMMARY_PATH

KEY = "sk-not-to-be-shown"
CORPUS = "Ana B-PER\nmet O\nAna B-PER\n\nin O\nOslo B-LOC\n\nnothing O\n"
ANSWERS = {"Ana met Ana": [("Ana", "PER")], "in Oslo": [("Oslo", "ORG"), ("Bergen", "LOC")], "nothing": []}
PINNED_GUIDELINES = b"The official guidelines."


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_body(200 if self.server.has_guidelines else 404, PINNED_GUIDELINES)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        sentence = request["messages"][1]["content"]
        self.server.requests.append({**request, "key": self.headers["Authorization"], "sentence": sentence})
        injected_error = self.server.injected_errors.pop(sentence, None)
        if name := next((name for name in self.server.unsupported_parameters if name in request), None):
            return self.send_body(400, json.dumps({"error": {"message": f"Unsupported parameter: '{name}'"}}).encode())
        if injected_error == "quota":
            return self.send_body(429, json.dumps({"error": {"message": "No", "code": "insufficient_quota"}}).encode())
        if isinstance(injected_error, int):
            return self.send_body(injected_error, json.dumps({"error": {"message": f"No: {KEY}"}}).encode())
        entities = [{"text": text, "label": label} for text, label in ANSWERS.get(sentence, [])]
        message = {
            "role": "assistant",
            "content": "Sure!" if injected_error == "prose" else json.dumps({"entities": entities}),
        }
        if injected_error == "refusal":
            message.update(content=None, refusal="I cannot.")
        finish_reason = injected_error if injected_error in ("length", "content_filter", "eos") else "stop"
        choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
        prompt_tokens = min(len(request["messages"][0]["content"]) // 4, self.server.context_length)
        completion = {"choices": choices, "usage": {"prompt_tokens": prompt_tokens}}
        self.send_body(200, b"<html>" if injected_error == "html" else json.dumps(completion).encode())

    def send_body(self, status, body):
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            "retry-after-ms": 1,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.injected_errors, server.has_guidelines = [], {}, True
        server.unsupported_parameters, server.context_length = [], 100_000
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def annotate(uner, server, tmp_path, monkeypatch):
    address = f"http://127.0.0.1:{server.server_port}"
    digest = hashlib.sha256(PINNED_GUIDELINES).hexdigest()
    pin = f'repository = "a/b", commit = "c", file = "docs/g.md", sha256 = "{digest}"'
    (tmp_path / "catalogue.toml").write_text(f'url = "{address}/{{file}}"\nguidelines = {{ {pin} }}')
    (tmp_path / "en_pud-ud-test.conll").write_text(CORPUS)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("UNER_DATA", raising=False)
    monkeypatch.setattr("uner.workflow.fetch.RETRY_COUNT", 0)
    path_options = ["--catalogue", tmp_path / "catalogue.toml", "--work", tmp_path, "-o", tmp_path / "out.iob2"]
    options = ["--url", address, "--model", "tiny", "--json"]
    return lambda *extra_options: uner(
        "annotate", tmp_path / "en_pud-ud-test.conll", *path_options, *options, *extra_options
    )


def test_labels_scores_and_caches(annotate, server, tmp_path):
    server.injected_errors["nothing"] = 429
    result = annotate()
    assert (result["failed"], result["mentions"], result["unmapped"], result["scores"]["micro"]["tp"]) == (0, 3, 1, 2)
    assert (result["counts"]["ORG"], result["human_agreement"]["ORG"]) == ({"model": 1, "corpus": 0}, 0.936)
    assert "2\tOslo\tB-ORG\t-\tmodel:tiny\n" in (tmp_path / "out.iob2").read_text()
    request = server.requests[0]
    assert (request["key"], request["response_format"]["type"]) == (f"Bearer {KEY}", "json_schema")
    assert request["messages"][0]["content"].endswith(PINNED_GUIDELINES.decode())
    assert (annotate(), len(server.requests)) == (result, 4)
    assert not [file for file in tmp_path.rglob("*.*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("injected_error", "message"),
    [
        ("length", "--max-tokens"),
        ("content_filter", "content_filter"),
        ("refusal", "refused: 'I cannot.'"),
        ("prose", "not JSON"),
        ("html", "not a chat completion"),
        (400, "answered 400"),
    ],
)
def test_failed_sentence_is_omitted_and_retried(annotate, server, tmp_path, capsys, injected_error, message):
    server.injected_errors["in Oslo"] = injected_error
    with pytest.raises(SystemExit, match="1 sentences got no usable answer"):
        annotate()
    output = capsys.readouterr()
    assert "en_pud-ud-test.conll:5: " in output.err and message in output.err
    assert KEY not in output.err + output.out
    assert [sentence.text for sentence in read_annotated(tmp_path / "out.iob2")] == ["Ana met Ana", "nothing"]
    assert annotate()["failed"] == 0
    assert [request["sentence"] for request in server.requests[3:]] == ["in Oslo"]


def test_eos_finish_reason_is_success(annotate, server):
    server.injected_errors["in Oslo"] = "eos"
    assert annotate()["failed"] == 0


@pytest.mark.parametrize("unsupported", [[], ["max_tokens", "temperature"], ["max_completion_tokens"]])
def test_unsupported_parameters_are_removed_once(annotate, server, unsupported):
    server.unsupported_parameters = unsupported
    assert annotate("--concurrency=1", "--max-tokens=9")["failed"] == 0
    assert len(server.requests) == 3 + len(unsupported)
    for name, value in {"temperature": 0, "max_tokens": 9, "max_completion_tokens": 9}.items():
        assert server.requests[-1].get(name) == (None if name in unsupported else value)


def test_last_token_limit_is_never_removed(annotate, server):
    server.unsupported_parameters = ["max_tokens", "max_completion_tokens"]
    with pytest.raises(SystemExit, match="3 sentences got no usable answer"):
        annotate()


def test_exhausted_quota_stops_without_retry(annotate, server):
    server.injected_errors["Ana met Ana"] = "quota"
    with pytest.raises(SystemExit, match="quota is exhausted"):
        annotate("--sentences=1")
    assert len(server.requests) == 1


def test_truncated_prompt_stops_and_is_not_cached(annotate, server, tmp_path):
    (tmp_path / "long.md").write_text(SUMMARY_PATH.read_text() * 25)
    options = ["--guidelines", tmp_path / "long.md", "--sentences=1"]
    server.context_length = 4096
    with pytest.raises(SystemExit, match="truncated the prompt: it read 4,096 tokens"):
        annotate(*options)
    server.context_length = 8192
    assert (annotate(*options)["failed"], len(server.requests)) == (0, 2)


def test_workflow_result_is_in_report(uner, server, workspace):
    options = [f"--url=http://127.0.0.1:{server.server_port}", "--model=<b>tiny", "--guidelines", SUMMARY_PATH]
    sets = uner("annotate", *options, "--sentences=2", "--work", workspace.root, "--json")
    assert (len(sets), len(server.requests), sets["da_sample"]["scores"]["micro"]["f"]) == (8, 16, 0)
    uner("report", "--size=small", "--work", workspace.root)
    assert "Model-labelled by &lt;b&gt;tiny" in (workspace.get_metrics_directory("small") / "report.html").read_text()


def test_rejected_key_stops_and_is_redacted(annotate, server):
    server.injected_errors["Ana met Ana"] = 401
    with pytest.raises(SystemExit, match="answered 401") as error_info:
        annotate()
    assert KEY not in str(error_info.value)


def test_guidelines_are_part_of_cache_key(annotate, server, tmp_path):
    server.has_guidelines = False
    assert annotate()["guidelines"] == "uner's summary"
    assert SUMMARY_PATH.read_text().strip() in server.requests[0]["messages"][0]["content"]
    (tmp_path / "mine.txt").write_text("Mine.")
    assert (annotate("--guidelines", tmp_path / "mine.txt")["guidelines"], len(server.requests)) == ("mine.txt", 6)


@pytest.mark.parametrize(
    ("words", "mentions", "entities", "unmapped"),
    [
        ("York or New York", "York/ORG,New York/LOC", [(0, 1, "ORG"), (2, 4, "LOC")], 0),
        ("Lyon beat Lyon", "Lyon/ORG,Lyon/LOC", [(0, 1, "ORG"), (2, 3, "LOC")], 0),
        ("Anna and Ann", "Ann/PER,Ann/PER", [(2, 3, "PER")], 1),
        ("北京 大学 José", "北京大学/ORG,Jose\u0301/PER", [(0, 2, "ORG"), (2, 3, "PER")], 0),
        ("a b", " /PER,a/MISC,c/LOC", [], 3),
    ],
)
def test_mentions_map_to_words(words, mentions, entities, unmapped):
    actual, unmapped_mentions = map_mentions(words.split(), [Mention(*item.split("/")) for item in mentions.split(",")])
    assert (list(actual), len(unmapped_mentions)) == (entities, unmapped)


@pytest.mark.parametrize("answer", ["", "[]", "{}", '{"entities": ""}', '{"entities": [{"text": 1, "label": "PER"}]}'])
def test_answer_outside_schema_is_rejected(answer):
    assert parse_answer(answer) is None
