"""The whole path of a human study. Every answer here is scripted, and lives in a temporary folder."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests.support import cli, write_rows

MOODS = {"Fine <b>day</b>.": "good", "Awful day.": "bad", "Nice one.": "good", "So poor.": "bad"}
NAMES = {"🦊 Ann Lee met Bob.": ["Ann Lee", "Bob"], "It rained.": [], "Ask Zoë de Wit now.": ["Zoë de Wit"]}


@pytest.fixture
def suite(tmp_path):
    for task, question, test, train in [
        (
            "mood",
            "Good or bad?",
            {text: [label] for text, label in MOODS.items()},
            {"Great!": ["good"], "Bad!": ["bad"]},
        ),
        ("names", "Who?", NAMES, {"Hello Max.": ["Max"], "Hello there.": []}),
    ]:
        for name, rows in (("test", test), ("train_2_1", train)):
            rows = [
                {"id": f"secret-{n}", "context": c, "question": question, "answer": a}
                for n, (c, a) in enumerate(rows.items())
            ]
            write_rows(tmp_path / "suite" / task / f"{task}_{name}.jsonl", rows)
    return tmp_path / "suite"


@pytest.fixture
def start(tmp_path):
    processes = []

    def start_server(*arguments, port=0):
        command = ["human", "serve", "--db", tmp_path / "study.sqlite", "--port", port, *arguments]
        process = subprocess.Popen(
            [sys.executable, "-m", "clues_eval", *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        processes.append(process)
        links = {}
        while "\t" in (line := process.stdout.readline()):
            links.update([line.strip().split("\t")])
        assert links, line
        return process, links

    yield start_server
    for process in processes:
        process.kill()
        process.communicate()


def call(link, path, body=None):
    request = Request(link + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urlopen(request, timeout=30) as response:
            return json.load(response)
    except HTTPError as error:
        return error.code


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_function("() => document.body.dataset.screen !== 'saving'")


def shown(page):
    return page.locator("#context").text_content()


def test_an_annotator_works_through_a_study_by_keyboard_and_mouse(suite, start, new_page, tmp_path):
    server, links = start("--suite", suite, "--annotators", "first")
    assert links["first"].startswith("http://127.0.0.1:")
    page, replies = new_page(links["first"]), []
    page.on("response", lambda response: replies.append(response) if response.url.endswith("/answer") else None)
    expect(page.locator("#description")).to_have_text("Choose the label that fits.")
    press(page, "Enter", "1")
    expect(page.locator("#feedback")).to_have_text("Not right. Expected: “good”")
    press(page, "Enter", "1")
    expect(page.locator("#feedback")).to_contain_text("Right.")
    press(page, "Enter")
    expect(page.locator("#heading")).to_have_text("mood: test, with no feedback")

    press(page, "Enter")
    slipped = shown(page)
    press(page, "2" if MOODS[slipped] == "bad" else "1")
    expect(page.locator("#feedback")).to_be_hidden()
    press(page, "b")
    expect(page.locator("#context")).to_have_text(slipped)
    page.locator("#choices button", has_text=MOODS[slipped]).click()
    expect(page.locator("#where")).to_have_text("mood · test 2 of 4")
    bodies = [reply.json() for reply in replies]
    assert ["feedback" in body for body in bodies] == [True, True, False, False]
    assert "secret" not in json.dumps(bodies)

    server.kill()
    server.wait()
    press(page, "1")
    expect(page.locator("#problem")).to_contain_text("not saved yet")
    assert start(port=links["first"].split(":")[2].split("/")[0])[1] == links
    page.reload()
    expect(page.locator("#where")).to_have_text("mood · test 2 of 4")
    press(page, "Enter")
    for _ in range(3):
        press(page, "1" if MOODS[shown(page)] == "bad" else "2")

    press(page, "Enter", "ArrowRight", "ArrowRight", "Enter")
    expect(page.locator("#feedback")).to_have_text("Right. Expected: “Max”")
    press(page, "Enter", "Enter")
    expect(page.locator("#feedback")).to_be_hidden()  # Enter alone must not answer "nothing"
    press(page, "n", "Enter", "Enter")
    for _ in NAMES:
        words = page.locator("#context .word")
        if shown(page).startswith("🦊"):
            press(page, "ArrowRight", "ArrowRight", "Shift+ArrowRight", " ")
            words.get_by_text("met").click()
            press(page, "Backspace")
            words.get_by_text("Bob").click()
            press(page, "Enter")
        elif shown(page).startswith("Ask"):
            words.get_by_text("Zoë").drag_to(words.get_by_text("Wit"))
            press(page, "Enter")
        else:
            press(page, "n")
    expect(page.locator("#done")).to_be_visible()
    scored = cli("human", "score", "--db", tmp_path / "study.sqlite", "--format", "json", "--no-save").json()
    assert [(row["task"], row["s1"], row["seconds_per_item"] > 0) for row in scored["annotators"]] == [
        ("mood", 100, True),
        ("names", 100, True),
    ]
    assert not (suite / "human.json").exists()


def answer_all(link, choose, seconds):
    state = call(link, "step")
    while state["step"]:
        label = choose("".join(state["step"]["segments"][0]))
        state = call(link, "answer", {"position": state["position"], "answer": [label], "seconds": seconds})


def test_people_work_at_once_and_their_baseline_appears_in_reports(suite, start, tmp_path):
    assert (
        cli("run", "majority", "--suite", suite, "--tasks", "mood", "--shots", 0, "--out", tmp_path / "run").code == 0
    )
    _, links = start("--suite", suite, "--tasks", "mood", "--shots", 0, "--annotators", "right,sunny,idle")
    command = ["human", "score", "--db", tmp_path / "study.sqlite", "--format", "json"]
    assert (cli(*command).code, (suite / "human.json").exists()) == (1, False)
    with ThreadPoolExecutor() as pool:
        list(pool.map(answer_all, [links["right"], links["sunny"]], [MOODS.get, lambda _: "good"], [2, 4]))
    call(links["idle"], "answer", {"position": 0, "answer": ["bad"], "seconds": 1})

    scored = cli(*command).json()
    assert [(row["answered"], row["s1"]) for row in scored["annotators"]] == [(4, 100), (4, 50), (1, None)]
    [baseline] = scored["summary"]
    found = [baseline[key] for key in ("mean", "std", "agreement", "annotators", "seconds_per_item")]
    assert found == pytest.approx([75, 50 / 2**0.5, 50, 2, 3])
    assert cli("report", tmp_path / "run", "--format", "json").json()["summary"][0]["human"] == 75

    write_rows(suite / "mood/mood_train_2_1.jsonl", [{"id": 1, "context": "New", "question": "?", "answer": ["bad"]}])
    assert "other data" in cli(*command).err


def test_a_link_opens_only_its_own_work_and_only_in_order(suite, start):
    _, links = start("--suite", suite, "--tasks", "mood", "--annotators", 2)
    mine, theirs = links.values()
    answer = {"position": 0, "answer": ["good"], "seconds": 1, "annotator": "annotator-2"}
    stranger = mine[:-2] + "é".encode().hex() + "/"
    assert (call(stranger, "step"), call(stranger, "answer", answer), call(stranger, "")) == (404, 404, 404)
    assert call(mine, "answer", answer | {"position": 3}) == 409
    assert call(mine, "step?position=3")["position"] == 0
    for bad in ({"answer": ["fine"]}, {"answer": "good"}, {"answer": []}, {"answer": ["good", "bad"]}, {"seconds": -1}):
        assert call(mine, "answer", answer | bad) == 400
    assert call(mine, "answer", answer)["position"] == 1
    assert call(mine, "answer", answer) == 409
    assert call(theirs, "step")["position"] == 0


def test_a_file_that_is_not_a_study_is_left_alone(suite, tmp_path):
    (tmp_path / "notes").write_text("my notes, which are long enough to look like something")
    database = sqlite3.connect(tmp_path / "other")
    database.executescript("CREATE TABLE mine (x); PRAGMA user_version = 1;")
    database.close()
    for name in ("notes", "other"):
        before = (tmp_path / name).read_bytes()
        refused = cli("human", "serve", "--db", tmp_path / name, "--suite", suite)
        assert (refused.code, "a study" in refused.err, (tmp_path / name).read_bytes()) == (2, True, before)
