"""Few-shot language understanding in the CLUES style.

The names in `__all__` are the public API. Every submodule is internal and may change.
"""

from clues_eval.api.analysis import compare, summary
from clues_eval.api.variance import variance
from clues_eval.data.hub_format import load_datasets
from clues_eval.errors import CluesError
from clues_eval.leaderboard.as_run import open_run as load_run
from clues_eval.methods import load_method
from clues_eval.methods.augment import augmented
from clues_eval.metrics import s1
from clues_eval.protocol import Example, Method, Prediction, Predictor, Query, TaskInfo, Template
from clues_eval.runner.evaluate import evaluate
from clues_eval.runner.run import Run

__version__ = "0.1.0"
__all__ = [
    "CluesError",
    "Example",
    "Method",
    "Prediction",
    "Predictor",
    "Query",
    "Run",
    "TaskInfo",
    "Template",
    "augmented",
    "compare",
    "evaluate",
    "load_datasets",
    "load_method",
    "load_run",
    "s1",
    "summary",
    "variance",
]
