"""The annotators' web page. A link's token is its only key, and opens one person's work."""

import secrets
import threading
from collections.abc import Mapping
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from clues_eval.annotation.course import Step, course
from clues_eval.annotation.study import Annotator, Given, Study
from clues_eval.data.task import Task
from clues_eval.metrics import item_s1
from clues_eval.protocol import Prediction
from clues_eval.utils.files import bundled, read_text

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(study: Study, tasks: Mapping[str, Task]) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 2**20
    courses = [(annotator, course(annotator, tasks)) for annotator in study.annotators()]
    instructions = read_text(bundled("human_eval") / "instructions.txt")
    saving = threading.Lock()

    def holder(token: str) -> tuple[Annotator, list[Step]]:
        for annotator, steps in courses:
            if secrets.compare_digest(annotator.token.encode(), token.encode()):
                return annotator, steps
        abort(404, "This link is not known. Ask for yours again.")

    def frontier(annotator: Annotator, steps: list[Step]) -> int:
        answered = study.answers(annotator)
        return next((index for index, step in enumerate(steps) if step.place not in answered), len(steps))

    def reachable(steps: list[Step], index: object, first_open: int) -> bool:
        """The first open step; or a test item before it, to mend a slip. Training has shown its answer."""
        if type(index) is not int or not 0 <= index < len(steps):
            return False
        return index == first_open or (index < first_open and steps[index].phase == "test")

    def state(annotator: Annotator, steps: list[Step], index: int | None = None) -> dict[str, Any]:
        first_open = frontier(annotator, steps)
        index = index if index is not None and reachable(steps, index, first_open) else first_open
        return {
            "annotator": annotator.name,
            "instructions": instructions,
            "position": index,
            "length": len(steps),
            "can_go_back": reachable(steps, index - 1, first_open),
            "step": steps[index].view() if index < len(steps) else None,
        }

    @app.get("/")
    def root() -> Any:
        abort(404, "Open the private link that you were given.")

    @app.get("/a/<token>/")
    def page(token: str) -> Response:
        holder(token)
        return app.send_static_file("annotate.html")

    @app.get("/a/<token>/step")
    def step(token: str) -> dict[str, Any]:
        return state(*holder(token), request.args.get("position", type=int))

    @app.post("/a/<token>/answer")
    def answer(token: str) -> dict[str, Any]:
        (annotator, steps), body = holder(token), request.get_json()
        index, spans, seconds = (
            body.get(k) if isinstance(body, dict) else None for k in ("position", "answer", "seconds")
        )
        if not isinstance(seconds, int | float) or not 0 <= seconds < 1e9:
            abort(400, "'seconds' must be a duration")
        with saving:
            if not isinstance(index, int) or not reachable(steps, index, frontier(annotator, steps)):
                abort(409, "This item is not the one to answer now.")
            current = steps[index]
            if fault := current.fault(spans):
                abort(400, fault)
            given = Given(frozenset(spans or ()), seconds)
            study.save(annotator, current.place, given)
        reply = state(annotator, steps)
        if current.phase == "train":
            score = item_s1(Prediction(given.answer), current.item.gold)
            reply["feedback"] = {"gold": sorted(current.item.gold[0]), "score": score}
        return reply

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app
