import shutil

from clues_eval import evaluate
from tests.support import ROOT, cli, read_rows, write_rows

HOSTILE = "</script><img src=x onerror=alert(1)> 🦊 Ann met Bob and Anna."


class Moody:
    """Gives the answer key, except on the hostile item, where it depends on the split."""

    def __init__(self, key):
        self.key = key

    def fit(self, task, train, seed):
        self.guess = ["Bob", "met"] if len(train[0].query.context) % 2 else ["Bob", "and"]
        return self

    def predict(self, queries):
        return [self.guess if q.context == HOSTILE else self.key[q.context + q.question] for q in queries]


def test_the_viewer_highlights_spans_and_filters_by_error_and_disagreement(tmp_path, new_page):
    test = shutil.copytree(ROOT / "splits/starter/entities", tmp_path / "suite/entities") / "test.jsonl"
    rows = read_rows(test)
    key = {row["context"] + row["question"]: row["answer"] for row in rows}
    key[rows[1]["context"] + rows[1]["question"]] = ["always wrong"]
    write_rows(
        test, [*rows, {"id": "<b>", "context": HOSTILE, "question": rows[0]["question"], "answer": ["Ann", "Bob"]}]
    )
    evaluate(Moody(key), tmp_path / "suite", shots=[10], out=tmp_path / "run")
    assert cli("report", tmp_path / "run", "--format", "html", "--out", tmp_path / "page").code == 0

    page = new_page(shutil.move(tmp_path / "page", tmp_path / "page.html").as_uri(), offline=True)
    assert page.locator("article").count() == 25
    page.click("#more")
    assert page.locator("article").count() == 43
    page.select_option("#show", "errors")
    assert page.locator("article").count() == 2
    page.select_option("#show", "disagree")
    context = page.locator("article .context")
    assert context.text_content() == HOSTILE
    assert context.locator("mark.gold").all_text_contents() == ["Ann", "Bob"]
    assert context.locator("mark.gold.predicted").all_text_contents() == ["Bob"]
    assert context.locator("mark.predicted:not(.gold)").text_content() in ("met", "and")
    assert page.locator("#splits figure g[id$='-10'] use").count() == 5
