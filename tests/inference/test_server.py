"""`uner serve` in a child process, its batcher, and the threaded example of docs/serving.md."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import httpx2
import pytest
import spacy

from uner.inference import batching, stream
from uner.inference.http_api import create_app

TEXTS = [f"we met Angela Merkel in {city} today secret{index}" for index in range(30) for city in ("Paris", "北京")]


def get_spans(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def test_server_validates_predicts_and_drains_on_sigterm(model_directory, nlp):
    command = [sys.executable, "-m", "uner", "serve", "-m", model_directory, "--port=0", "--max-body-bytes=5000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            port = int(next(m for line in process.stdout if (m := re.search(r"//127\.0\.0\.1:(\d+)", line)))[1])
            with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
                check_responses(client, nlp)
            body = json.dumps({"text": "in Paris"}).encode()
            head = (
                f"POST /entities HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            )
            with socket.create_connection(("127.0.0.1", port)) as connection:  # disconnects before its body
                connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
                assert b"100 Continue" in connection.recv(100)
            with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as response:
                connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
                assert b"100 Continue" in response.readline()
                process.terminate()
                log = ""
                while "Waiting for connections" not in log:
                    log += next(process.stdout)
                connection.sendall(body)
                assert b'"label":"LOC"' in response.read()
            assert not re.search("secret|Traceback", log + process.communicate(timeout=60)[0])
        finally:
            process.kill()


def check_responses(client, nlp):
    def post(**body):
        return client.post("/entities?secret", json=body).json()

    with ThreadPoolExecutor(8) as executor:
        separate = list(executor.map(lambda text: post(text=text), TEXTS))
    for results in (separate, post(texts=TEXTS)["results"]):
        actual = [[(entity["text"], entity["label"]) for entity in result["entities"]] for result in results]
        assert actual == list(map(get_spans, nlp.pipe(TEXTS)))
    assert post(text="") == post(text="in Paris", threshold=1) == {"entities": []}
    assert post(texts=[]) == {"results": []}
    assert client.get("/health").json() == {"status": "ok", "queue_size": 0}
    assert "503" in client.get("/openapi.json").json()["paths"]["/entities"]["post"]["responses"]
    invalid = [b"{}", b"secret", b'{"text": "secret", "texts": []}', b'{"text": "\\ud800"}', b'{"texts": [NaN]}']
    invalid += [b'{"text": "", "\\ud800": 1}', json.dumps({"texts": [""] * 1001}).encode()]
    headers = {"Content-Type": "application/json"}
    statuses = [client.post("/entities", content=body, headers=headers).status_code for body in invalid]
    assert statuses == [422] * len(invalid)
    for content_type, status in {"application/json; charset=utf-8": 200, "text/plain": 422}.items():
        response = client.post("/entities", content=b'{"text": ""}', headers={"Content-Type": content_type})
        assert response.status_code == status
    for body in (b" " * 5001, iter([b" " * 3000] * 2)):  # with Content-Length, and chunked
        assert client.post("/entities", content=body, headers=headers).status_code == 413


def test_queued_requests_are_batched_bounded_and_isolated(caplog):
    batches, released = [], Event()

    def predict_texts(texts):
        batches.append(texts)
        released.wait(60)
        if "secret" in texts:
            raise ValueError(texts)
        return [[] for _ in texts]

    async def send_requests():
        transport = httpx2.ASGITransport(create_app(predict_texts, max_body_bytes=100, max_queue_size=2))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client, asyncio.timeout(60):
            tasks = []
            for queue_size, text in enumerate(["a", "b", "secret"]):
                tasks.append(asyncio.create_task(client.post("/entities", json={"text": text})))
                while not batches or (await client.get("/health")).json()["queue_size"] != queue_size:
                    await asyncio.sleep(0.001)
            rejected = await client.post("/entities", json={"text": "c"})
            released.set()
            return [*await asyncio.gather(*tasks), rejected]

    assert [response.status_code for response in asyncio.run(send_requests())] == [200, 200, 500, 503]
    assert batches == [["a"], ["b", "secret"], ["b"], ["secret"]]
    assert "ValueError" in caplog.text
    assert "['secret']" not in caplog.text


def test_next_batch_starts_when_all_clients_have_returned(monkeypatch):
    for name in ("MIN_LINGER_SECONDS", "MAX_LINGER_SECONDS"):
        monkeypatch.setattr(batching, name, 3600)
    batches = []
    batcher = batching.RequestBatcher(lambda texts: batches.append(texts) or [[] for _ in texts], max_queue_size=8)

    async def run_client(index):
        for _ in range(3):
            await batcher.predict([str(index)])
            await asyncio.sleep(index / 100)

    async def run_clients():
        await asyncio.wait_for(asyncio.gather(*map(run_client, range(3))), 60)

    asyncio.run(run_clients())
    assert list(map(sorted, batches)) == [["0", "1", "2"]] * 3


def test_documented_threaded_example(model_directory, nlp):
    (code,) = re.findall(r"```python\n(.*?)```", Path("docs/serving.md").read_text(encoding="utf-8"), re.DOTALL)
    namespace = {"texts": TEXTS}
    exec(code.replace('"xx_uner_trf"', repr(str(model_directory))), namespace)
    actual = [[entity[:2] for entity in entities] for entities in namespace["results"]]
    assert actual == list(map(get_spans, nlp.pipe(TEXTS)))
    assert "secret7" not in namespace["nlp"].vocab.strings


def test_predictor_frees_strings(model_directory, monkeypatch):
    monkeypatch.setattr(stream, "CHARACTERS_PER_ZONE", 10)
    predict_texts = stream.MemoryZonePredictor(nlp := spacy.load(model_directory))
    for word in ("secret1", "secret2"):
        assert predict_texts([f"{word} in Paris"])[0][-1].label == "LOC"
    assert ("secret1" in nlp.vocab.strings, "secret2" in nlp.vocab.strings) == (False, True)


def test_missing_extra_is_named(uner, monkeypatch):
    monkeypatch.setattr("uner.inference.server.find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="`serve` extra"):
        uner("serve")
