from clues_eval import Prediction
from clues_eval.backends import GenerativeLM


class Calibrated:
    """In-context learning with contextual calibration (Zhao et al. 2021)."""

    kinds = ("classification", "pair")

    def __init__(self, model="HuggingFaceTB/SmolLM2-135M"):
        self.model = model

    def identity(self):
        return GenerativeLM(self.model).identity()

    def fit(self, task, train, seed):
        self.labels, self.lm = task.labels, GenerativeLM(self.model)
        shots = [f"Text: {e.query.context}\nLabel: {min(e.answer)}\n\n" for e in train]
        self.lm.set_prefix(f"{task.description}\n\n{''.join(shots)}")  # encoded once, for all queries
        self.bias = self.log_probs(["N/A", "[MASK]", "..."]).mean(0)  # what it says of texts with no content
        return self

    def log_probs(self, texts):
        prompts = [f"Text: {text}\nLabel:" for text in texts]
        return self.lm.score(prompts, [f" {label}" for label in self.labels])

    def predict(self, queries):
        logits = self.log_probs([query.context for query in queries]) - self.bias
        scores = [dict(zip(self.labels, row, strict=True)) for row in logits.tolist()]
        return [Prediction([max(some, key=some.get)], scores=some, score_type="logits") for some in scores]
