"""Requests annotations from an OpenAI-compatible server, with retries and a cache of valid answers."""

import os
import re
import sqlite3
from pathlib import Path
from threading import Lock
from typing import Any

import openai

from uner.errors import UnerError
from uner.llm_annotation.answers import SCHEMA, TASK, Mention, parse_answer
from uner.llm_annotation.guidelines import Guidelines
from uner.storage import check_format, compute_fingerprint

CACHE_FORMAT = 1
KEY_VARIABLE = "OPENAI_API_KEY"
MAX_RETRIES = 4
TIMEOUT_SECONDS = 300
_FATAL_STATUS_CODES = (401, 402, 403, 404)  # every other request would fail too
_QUOTA_ERROR = "insufficient_quota"
# Subword tokenizers split at least here: words with one leading character, numbers, and runs of punctuation.
_PRETOKEN = re.compile(r"[^\w\n]?[^\W\d]+|\d+|[^\w\s]+")
_MIN_TOKENS_PER_PRETOKEN = 0.9


class AnnotationError(Exception):
    """One sentence got no usable answer."""


class AnnotationClient:
    """Thread-safe. `cache` is an SQLite file, and `max_tokens` limits the length of each answer."""

    def __init__(self, url: str, model: str, guidelines: Guidelines, *, cache: Path, max_tokens: int) -> None:
        if not url.startswith(("http://", "https://")):
            raise UnerError("--url must start with http:// or https://, as in http://localhost:8080/v1.")
        self.model, self.guidelines = model, guidelines
        self._api_key = os.environ.get(KEY_VARIABLE, "").strip()
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._api_key or "unset",
            max_retries=MAX_RETRIES,
            timeout=TIMEOUT_SECONDS,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_disable_quota_retry]}),
        )
        # Ollama reads only max_tokens. Reasoning models reject it and temperature, which are then removed.
        self._parameters = {"temperature": 0, "max_tokens": max_tokens, "max_completion_tokens": max_tokens}
        self._prompt = f"{TASK}\n\n{guidelines.text}"
        self._min_prompt_tokens = int(_MIN_TOKENS_PER_PRETOKEN * len(_PRETOKEN.findall(self._prompt)))
        self._fingerprint = compute_fingerprint(url, model, self._prompt, SCHEMA)  # part of every stored cache key
        self._cache, self._lock = _open_cache(cache), Lock()

    def request_annotations(self, sentence: str) -> list[Mention]:
        """Raise AnnotationError if this sentence fails, and UnerError if every sentence would."""
        key = compute_fingerprint(self._fingerprint, sentence)
        with self._lock:
            cached = self._cache.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone()
        answer = cached[0] if cached else self._extract_answer(self._request(sentence))
        if (mentions := parse_answer(answer)) is None:
            raise AnnotationError("the answer is not JSON in the requested schema")
        if not cached:
            with self._lock:
                self._cache.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", [key, answer])
        return mentions

    def _request(self, sentence: str) -> Any:
        parameters = self._parameters.copy()
        request: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "system", "content": self._prompt}, {"role": "user", "content": sentence}],
            "response_format": {"type": "json_schema", "json_schema": SCHEMA},
            **parameters,
        }
        try:
            return self._client.chat.completions.create(**request)
        except openai.APITimeoutError:
            raise AnnotationError(f"the request timed out after {TIMEOUT_SECONDS} seconds") from None
        except openai.APIConnectionError:
            raise UnerError("The server cannot be reached. Check --url, then run the same command.") from None
        except openai.APIStatusError as error:
            if name := _find_rejected_parameter(error, parameters):
                self._parameters = {key: value for key, value in parameters.items() if key != name}
                return self._request(sentence)
            message = f"the server answered {error.status_code}: {self._redact(error.message)}"
            if _QUOTA_ERROR in (error.code, error.type):
                raise UnerError(f"The API quota is exhausted: {message}") from None
            if error.status_code in _FATAL_STATUS_CODES:
                raise UnerError(f"Check --url, --model and {KEY_VARIABLE}: {message}") from None
            raise AnnotationError(message) from None
        except ValueError:  # the body is not JSON
            return None

    def _extract_answer(self, response: Any) -> str:
        if not (getattr(response, "choices", None) and response.choices[0].message):
            raise AnnotationError("the response is not a chat completion")
        prompt_tokens = getattr(response.usage, "prompt_tokens", None)
        if prompt_tokens and prompt_tokens < self._min_prompt_tokens:
            raise UnerError(
                f"The server truncated the prompt: it read {prompt_tokens:,} tokens of at least "
                f"{self._min_prompt_tokens:,}. Increase its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), "
                "or pass shorter --guidelines."
            )
        choice = response.choices[0]
        if choice.message.refusal:
            raise AnnotationError(f"the model refused: {self._redact(choice.message.refusal)!r}")
        # Servers name a normal finish differently ("stop", "eos", null), so only failures are listed.
        if choice.finish_reason == "length":
            raise AnnotationError("the answer, with any reasoning, was truncated at --max-tokens")
        if choice.finish_reason in ("content_filter", "error", "abort"):
            raise AnnotationError(f"the server stopped with finish_reason={choice.finish_reason}")
        return choice.message.content or ""

    def _redact(self, message: str) -> str:
        return (message.replace(self._api_key, "***") if self._api_key else message)[:300]


def _find_rejected_parameter(error: openai.APIStatusError, parameters: dict[str, int]) -> str | None:
    """Return the first of `parameters` that `error` names. The only remaining token limit is never returned."""
    has_both_limits = parameters.keys() >= {"max_tokens", "max_completion_tokens"}
    optional = [name for name in parameters if name == "temperature" or has_both_limits]
    return next((name for name in optional if name in error.message), None) if error.status_code in (400, 422) else None


def _disable_quota_retry(response: Any) -> None:
    """The client library retries every 429 unless this header says otherwise."""
    if response.status_code == 429 and _QUOTA_ERROR.encode() in response.read():
        response.headers["x-should-retry"] = "false"


def _open_cache(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        cache = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        check_format(path, cache.execute("PRAGMA user_version").fetchone()[0] or CACHE_FORMAT, CACHE_FORMAT)
        cache.execute(f"PRAGMA user_version = {CACHE_FORMAT}")
        cache.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
    except sqlite3.DatabaseError as error:
        raise UnerError(f"The cache {path} cannot be opened ({error}). Move it to start a new one.") from error
    return cache
