import torch

from clues_eval.backends import MASK, MaskedLM, Recipe


class Margin:
    """Prompt tuning with a hinge loss: the right label word must lead each other one by a margin."""

    kinds = ("classification",)

    def __init__(self, model="FacebookAI/roberta-base", learning_rate=1e-5):
        self.model, self.learning_rate = model, learning_rate

    def fit(self, task, train, seed):
        self.labels, self.lm = task.labels, MaskedLM(self.model)
        self.verbalizer = [self.lm.token_ids(f" {task.label_words.get(label, label)}") for label in task.labels]
        self.lm.unfreeze()  # or unfreeze(layers=2), add_lora(), add_soft_prompt()
        self.lm.train(train, self.loss, Recipe(learning_rate=self.learning_rate), seed=seed)
        return self

    def logits(self, queries):
        log_probs = torch.cat(self.lm.fill_masks([[query.context, " It was ", MASK, "."] for query in queries]))
        return torch.stack([log_probs[:, ids].mean(1) for ids in self.verbalizer], 1).cpu()

    def loss(self, batch):
        gold = torch.tensor([self.labels.index(min(example.answer)) for example in batch])
        return torch.nn.functional.multi_margin_loss(
            self.logits([e.query for e in batch]), gold, margin=3, reduction="sum"
        )

    def predict(self, queries):
        return [[self.labels[best]] for best in self.logits(queries).argmax(1)]
