"""What the speed benchmarks share: their flags, their output, and the peers' environment."""

import argparse
import json
import os
import platform
import resource
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"
REQUIREMENTS = HERE / "peers/requirements.txt"
PEER_MEMORY = 12 * 2**30
# A process inherits its parent's peak memory, so a small one in between starts and measures a command.
STARTER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(status)
"""


def arguments(description, parts=(), **counts):
    """Parse the common flags, `--only` if there are several `parts`, and a number for each of `counts`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a smaller job")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--data", help="the official data; default: CLUES_DATA, then the cache")
    if parts:
        parser.add_argument("--only", choices=parts, help="run one part of the benchmark")
    for name, meaning in counts.items():
        parser.add_argument(f"--{name}", type=int, help=meaning)
    return parser.parse_args()


def default_dtype():
    from clues_eval.backends.hardware import Hardware

    return Hardware.choose("cpu", "auto").dtype


def official_task(options, name):
    from clues_eval import CluesError
    from clues_eval.suites.suite import open_suite

    try:
        return open_suite("clues", options.data).task(name)
    except CluesError as error:
        sys.exit(f"error: {error}")


def timed(work, *given, **named):
    started = time.perf_counter()
    result = work(*given, **named)
    return result, time.perf_counter() - started


def fastest(*sides, rounds=3):
    """Each side's result and its fewest seconds. The sides take turns, so that a slow spell hits all alike."""
    runs = [[timed(side) for side in sides] for _ in range(rounds)]
    return [min(results, key=lambda result: result[1]) for results in zip(*runs, strict=True)]


def run_command(options, *words):
    """The seconds that `clues-eval run` takes, in a process of its own."""
    data = ["--data", options.data] if options.data and "starter" not in words else []
    return measured("run", *words, *data).seconds


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """At the peak."""
    cpu_seconds: float


def measured(*words):
    """Run one command in a process of its own. It needs a Unix system."""
    command = [sys.executable, "-c", STARTER, sys.executable, "-P", "-m", "clues_eval", *map(str, words)]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds)


def peer_python(*more):
    """An environment of the peers' own, and of `more`. It borrows our torch and transformers, so both use one build."""
    python, stamp = PEERS / "bin/python", PEERS / "requirements.txt"
    if not stamp.is_file() or stamp.read_text() != REQUIREMENTS.read_text():
        print(f"Installing the peers into {PEERS}", file=sys.stderr)
        venv.create(PEERS, clear=True, with_pip=True, symlinks=True)
        next(PEERS.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS], check=True, stdout=sys.stderr)
        stamp.write_text(REQUIREMENTS.read_text())
    if more:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *more], check=True, stdout=sys.stderr)
    return python


def ask_peer(script, job, python=None, environment=os.environ):
    """Run a script of `peers/` on our number of threads, under a memory cap. It reads and writes JSON."""
    import torch

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))

    environment = environment | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [python or peer_python(), HERE / "peers" / script]
    done = subprocess.run(
        command, input=json.dumps(job), env=environment, capture_output=True, text=True, preexec_fn=cap_memory
    )
    if done.returncode:
        sys.exit(f"{script} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def finish(options, rows, target, method):
    """The ratio is the worst row's. Sides that disagree make the run fail, since their times compare nothing."""
    import torch

    result = {
        "ratio": min(row["ratio"] for row in rows),
        "target": target,
        "agree": all(row["agree"] for row in rows),
        "method": method,
        "quick": options.quick,
        "machine": f"{platform.machine()}, {torch.get_num_threads()} threads, {default_dtype()}",
        "rows": rows,
    }
    if options.json:
        print(json.dumps(result))
    else:
        for row in rows:
            print(", ".join(f"{name} {round(v, 3) if isinstance(v, float) else v}" for name, v in row.items()))
        print(f"Ratio {result['ratio']:.2f}, against a target of {target}. {method}")
    if not result["agree"]:
        sys.exit("The two sides do not agree.")
