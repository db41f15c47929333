"""What the settings of `icl`, `prompt-ft` and `classic-ft` earn on practice tasks, with small models and short texts.

CORPORA is a folder of the public data sets that docs/methods.md names. Each line of output is one setting on one task.
"""

import argparse
import csv
import json
import random
import re
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from practice import READERS
from scipy.stats import ttest_rel

from clues_eval import Example, Query, TaskInfo, Template, load_method
from clues_eval.metrics import item_s1


class Study(NamedTuple):
    method: str
    tasks: list[str]
    settings: list[dict]
    splits: tuple[int, ...] = (1, 2)
    shots: int = 30
    items: int = 60


RAW, THRESHOLDS = {"calibrate": False}, [{"threshold": 0}, {"threshold": 0.9}]
STUDIES = {
    "calibrate": Study("icl", ["trec", "ag_news", "snli", "sick"], [RAW, {}], splits=(3, 4)),
    "retrieve": Study("icl", ["trec"], [{}, {"retrieve": 4}, {"retrieve": 4} | RAW], splits=(3, 4)),
    "fill_gaps": Study("icl", ["headlines"], [{"fill_gaps": False}, {}], shots=10),
    "loss": Study("prompt-ft", ["ag_news", "snli"], [{}, {"loss": "decoupled"}]),
    "draws": Study("prompt-ft", ["snli"], [{}, *({"demonstrations": True, "draws": n} for n in (1, 4))]),
    "classic-ner": Study("classic-ft", ["wnut17"], THRESHOLDS, items=100),
    "prompt-ner": Study("prompt-ft", ["wnut17"], THRESHOLDS, items=100),
}
SMOL, BERT, GAP = "HuggingFaceTB/SmolLM2-135M", "distilbert/distilbert-base-uncased", "@placeholder"
TYPES = {"person": "person", "location": "location", "group": "organization", "corporation": "organization"}
QUESTIONS = {
    "List all the people names in the context": "person",
    "List all the organizations in the context": "organization",
    "List all the locations in the context": "location",
}
RELATIONS = ("entailment", "neutral", "contradiction")
NLI = (
    "pair",
    "Decide whether the hypothesis follows from the premise, conflicts with it, or does neither.",
    "{first}? {mask}, {second}",
    "Premise: {first}\nHypothesis: {second}\nRelation:",
)
LABEL_TASKS = {
    "trec": (
        dict(zip("012345", ("description", "entity", "abbreviation", "human", "location", "number"), strict=True)),
        "classification",
        "Decide what type of answer a question asks for.",
        "{mask} question: {context}",
        "Question: {context}\nAnswer type:",
    ),
    "ag_news": (
        dict(zip("1234", ("world", "sports", "business", "technology"), strict=True)),
        "classification",
        "Decide the topic of a news item.",
        "{context} This is {mask} news.",
        "News: {context}\nTopic:",
    ),
    "snli": ({name: name for name in RELATIONS}, *NLI),
    "sick": ({name.upper(): name for name in RELATIONS}, *NLI),
}


def wnut17(corpora):
    """The short sentences that name something, each with the three questions of CLUES."""
    task = TaskInfo("wnut17", "ner", allows_empty=True, max_answers=None, entity_types=QUESTIONS)
    shots = {}
    for sentence in (corpora / "wnut17/wnut17train.conll").read_text("utf-8").replace("\n\t\n", "\n\n").split("\n\n"):
        rows = [line.split("\t") for line in sentence.splitlines() if not line.startswith(("http", "@"))]
        names = []
        for word, tag in rows:
            if tag.startswith("B-"):
                names.append((TYPES.get(tag[2:]), [word]))
            elif tag.startswith("I-") and names:
                names[-1][1].append(word)
        text = " ".join(word for word, _ in rows)
        if len(text) <= 90 and any(kind for kind, _ in names):
            shots[text] = [
                Example(Query(text, question), {" ".join(words) for kind, words in names if kind == wanted})
                for question, wanted in QUESTIONS.items()
            ]
    return task, list(shots.values())


def labelled(name, corpora):
    """The short texts of a label task, under the templates that CLUES has for its kind."""
    names, kind, description, cloze, prompt = LABEL_TASKS[name]
    words = {"entailment": "Yes", "neutral": "Maybe", "contradiction": "No"} if kind == "pair" else {}
    templates = [Template("default", cloze, prompt)]
    task = TaskInfo(name, kind, description, labels=names.values(), templates=templates, label_words=words)
    shots = {}
    for row in READERS[name](corpora):
        segments = [text.strip() for key, text in row.items() if key != "label"]
        if len(text := "\n".join(segments)) <= 130 and row["label"] in names:
            shots[text] = [Example(Query(text, "", segments, task.labels), {names[row["label"]]})]
    return task, list(shots.values())


def headlines(corpora):
    """A cloze task from AG News: which capitalised word of a story fills the gap in its headline?"""
    task, shots = TaskInfo("headlines", "mrc", "Name the word that fills the gap.", placeholder=GAP), {}
    with (corpora / "ag_news/test.csv").open(encoding="utf-8", newline="") as file:
        for _, title, story in csv.reader(file):
            names = tuple(dict.fromkeys(re.findall(r"(?<= )[A-Z][a-z]{2,}\b", story)))
            shared = [name for name in names if name in title.split()]
            if len(story) <= 150 and len(names) >= 4 and len(shared) == 1:
                question = " ".join(GAP if word in shared else word for word in title.split())
                if question.count(GAP) == 1:
                    shots[story] = [Example(Query(story, question, candidates=names), shared)]
    return task, list(shots.values())


TASKS = {"wnut17": wnut17, "headlines": headlines} | {name: partial(labelled, name) for name in LABEL_TASKS}


def draw(shots, split, size, items):
    """Return a split's training shots and its test shots."""
    shuffled = random.Random(split - 1).sample(shots, len(shots))
    return random.Random(split).sample(shuffled[items:], size), shuffled[:items]


def run(study, settings, task, train, test, split):
    """Return the S1 of each test text, and the CPU seconds of fitting and predicting."""
    method = load_method(study.method, model=SMOL if study.method == "icl" else BERT, dtype="float32", **settings)
    examples, started = [example for shot in test for example in shot], time.process_time()
    predictor = method.fit(task, [example for shot in train for example in shot], split if study.method == "icl" else 0)
    found = iter(predictor.predict([example.query for example in examples]))
    scores = [100 * fmean(item_s1(next(found), [example.answer]) for example in shot) for shot in test]
    return scores, time.process_time() - started


def floor(test):
    """The S1 of the commonest answer."""
    answers = [example.answer for shot in test for example in shot]
    return 100 * max(Counter(answers).values()) / len(answers)


def compare(study, name, corpora):
    """Yield a row for each setting. Its difference from the first has a 95% interval over the test texts."""
    task, shots = TASKS[name](corpora)
    drawn = {split: draw(shots, split, study.shots, study.items) for split in study.splits}
    baseline = None
    for settings in study.settings:
        scores, seconds = zip(*(run(study, settings, task, *drawn[n], n) for n in drawn), strict=True)
        pooled = [score for some in scores for score in some]
        row = {"method": study.method, "task": name, "settings": settings, "s1": round(fmean(pooled), 1)}
        row |= {"by_split": [round(fmean(some), 1) for some in scores], "seconds": round(fmean(seconds))}
        row["floor"] = round(fmean(floor(test) for _, test in drawn.values()), 1)
        if baseline:
            interval = ttest_rel(pooled, baseline).confidence_interval()
            row |= {
                "difference": round(fmean(pooled) - fmean(baseline), 1),
                "interval": [round(x, 1) for x in interval],
            }
        baseline = baseline or pooled
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    options = parser.parse_args()
    for study in map(STUDIES.get, options.only):
        for name in study.tasks:
            for row in compare(study, name, options.corpora):
                print(json.dumps(row), flush=True)
