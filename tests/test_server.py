"""`icl` over HTTP, against a local server that misbehaves on purpose."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import Query, TaskInfo, load_run
from clues_eval.models.replies import parse_reply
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
    monkeypatch.setattr("clues_eval.models.server._LONGEST_PAUSE", 0.001)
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

    def run_cell(respond, *more, model=None):
        run_cell.respond = respond
        where = ["--model", model] if model else ["--model", "m", "--set", f"base_url={address}"]
        grid = ["--suite", "starter", "--tasks", "entities", "--shots", 10, "--splits", 1]
        return cli("run", "icl", *where, *grid, "--set", "concurrency=1", "--out", tmp_path / "run", *more)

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
