"""A small published suite, offered by entry point as another package would offer one."""

import pytest

from tests.support import SHARED, cli, write_rows

SUITE_FILE = """\
title: Toy
url: {url}
tasks:
  mood:
    text: [review]
    label: stars
    id: key
    names: {{1: bad, 5: good}}
    sampling: per-label
    test: mood/test.jsonl
    train:
      2: [mood/small.jsonl]
      4: [mood/large.jsonl]
  names:
    names: {{PER: person}}
    test: names/test.txt
    train:
      3: [names/train.txt]
"""
TASK_FILES = {
    "mood": "kind: classification\nmetric: accuracy\nquestion: bad or good?\nlabels: [bad, good]\n",
    "names": "kind: ner\nmetric: entity-f1\nentity_types: {'Who?': person, 'Where?': LOC}\n",
}
TRAIN_TAGS = ["Ann/B-PER left/O", "In/O Rome/B-LOC", "Bob/B-PER sang/O"]
TEST_TAGS = [
    "Ann/B-PER met/O Ann/B-PER",
    "Eve/B-PER left/O Rome/B-LOC",
    "Bob/B-PER of/O Bob/B-LOC Hill/I-LOC",
    "No/O one/O",
]


def shared_suites():
    if not (SHARED / "suites").is_dir():
        pytest.skip("needs the published suites' data in ../shared/suites")
    return SHARED / "suites"


def write_toy_data(data):
    def reviews(count, start):
        words = [("awful", 1), ("lovely", 5)]
        return [
            {"key": f"k{n}", "review": f"{words[n % 2][0]} day {n}", "stars": words[n % 2][1]}
            for n in range(start, start + count)
        ]

    write_rows(data / "mood/small.jsonl", reviews(4, 0))
    write_rows(data / "mood/large.jsonl", reviews(8, 0))
    write_rows(data / "mood/test.jsonl", [*reviews(9, 100), reviews(1, 100)[0] | {"key": "again"}])
    (data / "names").mkdir()
    for name, sentences in (("train", TRAIN_TAGS), ("test", TEST_TAGS)):
        text = "\n\n".join(sentence.replace(" ", "\n").replace("/", "\t") for sentence in sentences)
        (data / f"names/{name}.txt").write_text(text + "\n")
    return data


def write_toy_suite(folder, data, url="file:///nowhere"):
    (folder / "tasks").mkdir(parents=True)
    (folder / "suite.yaml").write_text(SUITE_FILE.format(url=url))
    for name, text in TASK_FILES.items():
        (folder / f"tasks/{name}.yaml").write_text(text)
    (folder / "published.csv").write_text(
        "system,task,shots,mean,std,external_labeled,external_unlabeled,reference\nOld,mood,2,75,,no,no,A paper\n"
    )
    (folder / "contaminated.csv").write_text("pattern,tasks,reason\nmoody,mood,it was tuned on mood\n")
    assert cli("pin", folder, "--data", data).code == 0
    return folder


def offer(site, name, target):
    """Make the folder `site` hold an installed package whose entry point offers a suite."""
    (site / f"{name}-1.0.dist-info").mkdir()
    (site / f"{name}-1.0.dist-info/METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (site / f"{name}-1.0.dist-info/entry_points.txt").write_text(f"[clues_eval.suites]\n{name} = {target}\n")
