"""One cell with the `setfit` package, at its defaults."""

import json
import sys
import tempfile
import time

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

job = json.load(sys.stdin)
model = SetFitModel.from_pretrained(job["model"], device="cpu")
started = time.perf_counter()
with tempfile.TemporaryDirectory() as scratch:
    settings = TrainingArguments(
        scratch, seed=job["seed"], save_strategy="no", report_to="none", show_progress_bar=False
    )
    Trainer(model, settings, train_dataset=Dataset.from_dict(job["train"])).train()
fitted = time.perf_counter()
labels = model.predict(job["test"]).tolist()
print(json.dumps({"labels": labels, "seconds": time.perf_counter() - started, "fit_seconds": fitted - started}))
