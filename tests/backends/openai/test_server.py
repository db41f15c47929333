"""`icl` over HTTP, against a local server that misbehaves on purpose."""

import json
import random
import re
import shutil
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import Query, TaskInfo, load_method, load_run
from clues_eval.backends.openai.throttle import Throttle
from clues_eval.methods.icl.hosted.chat import Chat
from clues_eval.methods.icl.hosted.replies import parse_reply
from tests.support import cli

LABELS = TaskInfo("labels", "classification", labels=("positive", "negative"))
SPANS = TaskInfo("spans", "ner", allows_empty=True, max_answers=None)


def query_for(task):
    return Query("Ann met Bob, and none came.", "Who?", candidates=task.labels)


@pytest.mark.parametrize(
    ("task", "reply", "expected"),
    [
        (LABELS, '["negative"]', ["negative"]),
        (LABELS, "**Positive.**", ["positive"]),
        (LABELS, "Answer: negative", ["negative"]),
        (LABELS, '<think>positive?</think>\n{"answer": ["negative"]}', ["negative"]),
        (LABELS, 'Here:\n```json\n["positive"]\n```', ["positive"]),
        (LABELS, "It is not positive, it is negative", None),
        (LABELS, '["positive", "negative"]', None),
        (LABELS, '```["positive"]``` or ```["negative"]```', None),
        (LABELS, "<think>positive", None),
        (SPANS, '["Ann", "Bob"]', ["Ann", "Bob"]),
        (SPANS, "[]", []),
        (SPANS, "Ann", ["Ann"]),
        *((SPANS, reply, None) for reply in ("", "null", "none", '""', "[null]", "I cannot help with that.")),
    ],
)
def test_a_reply_gives_an_answer_only_where_it_holds_exactly_one(task, reply, expected):
    found = parse_reply(reply, query_for(task), task)
    assert (list(found.answer), found.status) == (([], "unparsed") if expected is None else (expected, "ok"))
    assert found.raw == reply


@given(st.text() | st.text('[]"{}:, \n`nulanswer'))
def test_no_reply_becomes_the_empty_set_unless_it_says_so(reply):
    found = parse_reply(reply, query_for(SPANS), SPANS)
    assert found.answer or found.status == "unparsed" or "[]" in "".join(reply.split())


def completion(content="[]", finish="stop", tokens=None, **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return 200, {"model": "served", "choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}


def refusal(status, **error):
    return status, {"error": {"message": "no", **error}}


@pytest.fixture
def run(serve, tmp_path, monkeypatch):
    """Runs one cell against a server that answers request number n with `respond(n, body)`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("clues_eval.backends.openai.client._LONGEST_PAUSE", 0.001)
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.headers, body))
            if reply := run_cell.respond(len(requests), body):
                content = json.dumps(reply[1]).encode()
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

    address = f"{serve(Handler)}/v1"

    def run_cell(respond, *more, model=None, concurrency=1):
        run_cell.respond = respond
        where = ["--model", model] if model else ["--model", "m", "--set", f"base_url={address}"]
        grid = ["--suite", "starter", "--tasks", "entities", "--shots", 10, "--splits", 1]
        return cli("run", "icl", *where, *grid, "--set", f"concurrency={concurrency}", "--out", tmp_path / "run", *more)

    run_cell.requests, run_cell.address, run_cell.loaded = (requests, address, lambda: load_run(tmp_path / "run"))
    return run_cell


def test_requests_share_their_prefix_and_the_answers_are_scored(run, starter):
    key = {(item.query.context, item.query.question): sorted(item.gold[0]) for item in starter["entities"].test}

    def respond(number, body):
        asked = body["messages"][-1]["content"]
        return completion(json.dumps(next(gold for (c, q), gold in key.items() if c in asked and q in asked)))

    assert run(respond).code == 0
    prefixes = {json.dumps(body["messages"][:-1]) for _, body in run.requests}
    assert [len(json.loads(prefix)) for prefix in prefixes] == [1 + 2 * 30]
    assert (run.loaded().rows[0]["s1"], run.loaded().rows[0]["served_model"]) == (100, "served")


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (completion(None), "unparsed"),
        (completion(None, refusal="No."), "refused"),
        (completion("[]", "content_filter"), "refused"),
        (completion("[]", "length"), "truncated"),
    ],
)
def test_a_failed_reply_scores_nothing_even_where_the_gold_is_empty(run, reply, status):
    run(lambda *_: reply)
    assert (run.loaded().rows[0]["s1"], run.loaded().rows[0][status]) == (0, 42)


@pytest.mark.parametrize("fault", [refusal(429), refusal(503), None, (200, {"choices": []}), (200, "busy")])
def test_a_passing_fault_is_retried_and_a_lasting_one_leaves_the_cell_to_resume(run, fault, starter):
    assert run(lambda *_: fault, "--set", "retries=2").code == 1
    assert (len(run.requests), run.loaded().cells) == (3, [])
    assert run(lambda number, _: fault if number % 3 == 0 else completion()).code == 0
    assert run.loaded().rows[0]["s1"] == pytest.approx(starter["entities"].floor.score)


@pytest.mark.parametrize("fault", [refusal(401), refusal(404), refusal(429, code="insufficient_quota")])
def test_a_fault_that_no_retry_can_mend_stops_the_run_at_once(run, fault):
    stopped = run(lambda *_: fault, "--seeds", "0,1,2")
    assert (stopped.code, len(run.requests), str(fault[0]) in stopped.err) == (1, 1, True)


def test_options_that_a_model_rejects_are_renamed_or_dropped(run):
    def respond(number, body):
        rejected = [name for name in ("max_tokens", "temperature") if name in body]
        return refusal(400, param=rejected[0]) if rejected else completion()

    assert run(respond).code == 0
    assert (len(run.requests), run.requests[-1][1]["max_completion_tokens"]) == (42 + 2, 256)


def test_a_server_that_cuts_the_prompt_is_noticed(run):
    assert "42 test items did not fit" in run(lambda *_: completion(tokens=128)).out


def test_a_window_drops_whole_demonstrations(run):
    run(lambda *_: completion(), "--set", "window=1024")
    used = run.loaded().rows[0]["shots_used"]
    assert (0 < used < 10, len(run.requests[0][1]["messages"])) == (True, 2 + 2 * 3 * used)


@pytest.mark.parametrize("named", [False, True])
def test_the_openai_key_goes_to_another_server_only_if_named(run, monkeypatch, tmp_path, named):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    run(lambda *_: completion(), *(["--set", "api_key_env=OPENAI_API_KEY"] if named else []))
    headers = str(run.requests[0][0])
    assert ("sk-private" in headers, "org-private" in headers) == (named, False)
    assert not any(b"private" in path.read_bytes() for path in (tmp_path / "run").rglob("run.json"))


def test_an_openai_model_needs_its_key(run, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", run.address)
    assert "OPENAI_API_KEY is not set" in run(None, model="openai:some-model").err
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    assert run(lambda *_: completion(), model="openai:some-model").code == 0
    headers, body = run.requests[0]
    assert (headers["Authorization"], body["model"]) == ("Bearer sk-private", "some-model")


def echo(number, body):
    """An answer that depends on the query alone."""
    return completion(json.dumps({"answer": body["messages"][-1]["content"].split()[1:2]}), tokens=1000)


def stored(run):
    return Path(run.loaded().rows[0]["predictions"]).read_text()


def test_with_three_requests_in_ten_failing_the_result_is_a_clean_runs(run, tmp_path):
    run(echo, "--set", "cache=false")
    clean, draw = stored(run), random.Random(0)
    shutil.rmtree(tmp_path / "run")
    faults = [refusal(429), refusal(500), refusal(503), None, (200, {"choices": []}), "late"]

    def respond(number, body):
        fault = draw.choice(faults) if draw.random() < 0.3 else echo(number, body)
        return time.sleep(0.6) if fault == "late" else fault

    assert run(respond, "--set", "timeout=0.5", "--set", "retries=20", concurrency=8).code == 0
    assert (stored(run), len(run.requests) > 2 * 42 + 5) == (clean, True)


def test_no_reply_is_paid_for_twice_and_another_model_pays_for_its_own(run, tmp_path):
    assert run(lambda number, body: echo(number, body) if number <= 10 else None, "--set", "retries=0").code == 1
    before = len(run.requests)
    assert run(echo).code == 0
    assert (len(run.requests) - before, run.loaded().rows[0]["cached_replies"]) == (32, 10)
    for more, paid in [([], 0), (["--set", "revision=2"], 42), (["--set", "max_new_tokens=9"], 42)]:
        shutil.rmtree(tmp_path / "run")
        run(echo, *more)
        assert (run.loaded().rows[0]["requests"], run.loaded().rows[0]["prompt_tokens"]) == (paid, 42_000)


PRICES = ["--set", "input_price=2", "--set", "output_price=10"]


def test_a_dry_run_counts_and_prices_what_is_left_and_sends_nothing(run, tmp_path, starter):
    printed = run(None, "--dry-run", *PRICES, "--seeds", "0,1").out
    assert (run.requests, (tmp_path / "run").exists()) == ([], False)
    assert starter["entities"].test[0].query.context in printed
    cells, queries, requests, cached, read, written, cost = re.search(r"total(.*)", printed)[1].replace(",", "").split()
    assert (cells, queries, requests, cached) == ("2", "84", "84", "0")
    assert float(cost) == pytest.approx((2 * int(read) + 10 * int(written)) / 1e6, abs=1e-4)
    run(echo)
    assert re.search(r"total +2 +84 +42 +42 ", run(None, "--dry-run", "--seeds", "0,1").out)


@pytest.mark.parametrize("method", [["icl", "--model", "openai:m"], ["majority"], ["icl", "--model"]])
def test_a_dry_run_needs_no_key_folder_or_server(tiny, method):
    local = [tiny("gpt2")] if method[-1] == "--model" else []
    done = cli("run", *method, *local, "--suite", "starter", "--tasks", "sentiment", "--shots", 10, "--dry-run")
    assert (done.code, "first prompt" in done.out) == (0, method[0] == "icl")
    assert re.search(r"total +5 +200", done.out)


@pytest.mark.parametrize(
    "limit", [[*PRICES, "--budget", 0.1], ["--set", "token_budget=50000", "--executor", "process"]]
)
def test_a_budget_stops_the_whole_run_short_of_it_and_the_run_resumes(run, limit):
    stopped = run(echo, *limit, "--seeds", "0,1", concurrency=2)
    assert (stopped.code, "budget" in stopped.err, 30 <= len(run.requests) < 50) == (1, True, True)
    finished = run(echo, *PRICES, "--seeds", "0,1")
    assert (finished.code, "84,000 prompt tokens and 84 reply tokens" in " ".join(finished.out.split())) == (0, True)
    assert len(run.requests) <= 84 + 4  # a worker that is stopped loses the replies on their way to it
    assert run.loaded().rows[-1]["cost"] == pytest.approx(42 * 2010 / 1e6)


def test_a_budget_in_money_needs_prices(run):
    assert "input_price" in run(None, "--budget", 1).err


def test_requests_run_together_and_fewer_under_a_rate_limit(run):
    running, seen = [], []

    def respond(number, body):
        running.append(number)
        seen.append(len(running))
        time.sleep(0.05)
        crowded = len(running) > 2
        running.remove(number)
        return refusal(429) if crowded else echo(number, body)

    assert run(respond, "--set", "retries=50", concurrency=8).code == 0
    assert (2 < max(seen) <= 8, max(seen[-15:]) <= 4) == (True, True)


def test_a_rate_limit_halves_the_throttle_once_and_successes_restore_it():
    throttle = Throttle(8)
    with pytest.raises(OSError), throttle.slot() as first, throttle.slot() as second:
        first(), second()
        raise OSError
    assert throttle.limit == 4
    for _ in range(30):
        with throttle.slot():
            pass
    assert throttle.limit == 8


@pytest.mark.parametrize(
    "rejection", [refusal(400, param="response_format"), refusal(422), refusal(500, message="json_schema is unknown")]
)
def test_a_server_without_structured_output_is_asked_without_it(run, rejection):
    assert run(lambda number, body: rejection if "response_format" in body else echo(number, body)).code == 0
    assert (len(run.requests), run.loaded().rows[0]["unparsed"]) == (43, 0)


def test_the_schema_is_strict_and_lists_the_labels():
    schema = Chat(LABELS, [], None, structured=True).response_format()["json_schema"]
    assert (schema["strict"], schema["schema"]["additionalProperties"], schema["schema"]["required"]) == (
        True,
        False,
        ["answer"],
    )
    assert schema["schema"]["properties"]["answer"] == {"type": "string", "enum": ["positive", "negative"]}


def test_without_structured_output_a_method_has_the_key_that_it_was_released_with():
    identity = load_method("icl", model="openai:m", structured=False, token_budget=5).identity()
    released = {"model": "openai:m", "window": None, "reserve": None, "max_new_tokens": None, "max_answer_tokens": 20}
    assert identity == {
        "name": "icl",
        "version": 1,
        "model": "openai:m",
        "settings": released | {"chat": None, "base_url": None},
    }
