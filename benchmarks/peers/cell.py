"""One cell with whichever clues-eval is on the path, through its public API alone. Start-up is not timed."""

import json
import resource
import sys
import time

from clues_eval import Example, Query, TaskInfo, Template, load_method

job = json.load(sys.stdin)
task = TaskInfo(**job["task"] | {"templates": [Template(**template) for template in job["task"]["templates"]]})
train, warm_up = ([Example(Query(**query), answer) for query, answer in job[part]] for part in ("train", "warm_up"))
quick = {"epochs": 1} if job["method"].endswith("-ft") else {}
load_method(job["method"], **job["settings"] | quick).fit(task, warm_up, 0).predict([warm_up[0].query])

started = time.perf_counter()
predictor = load_method(job["method"], **job["settings"]).fit(task, train, 0)
found = predictor.predict([Query(**query) for query in job["test"]])
seconds = time.perf_counter() - started
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
answers = [[sorted(prediction.answer), prediction.status] for prediction in found]
print(json.dumps({"seconds": seconds, "megabytes": megabytes, "answers": answers, "facts": predictor.facts()}))
