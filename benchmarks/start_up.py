"""`clues-eval --help` beside `pip --help`."""

import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import arguments, finish, timed

if __name__ == "__main__":
    options = arguments(__doc__)
    commands = [[Path(sys.executable).with_name(name), "--help"] for name in ("clues-eval", "pip")]
    rounds = [
        [timed(subprocess.run, c, capture_output=True) for c in commands] for _ in range(9 if options.quick else 41)
    ]
    ours, peer = (median(seconds for _, seconds in side) for side in zip(*rounds, strict=True))
    row = {"ours": ours, "peer": peer, "ratio": peer / ours, "agree": not any(done.returncode for done, _ in rounds[0])}
    finish(options, [row], 1, "Median seconds, taken in turns.")
