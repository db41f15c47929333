"""A cell's queries: answered from the cache where they were paid for before, and else by the server."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, cast

from clues_eval.backends.openai.budget import Budget
from clues_eval.backends.openai.client import Client, Server
from clues_eval.backends.openai.ledger import Ledger, Reply
from clues_eval.methods.icl.estimate import UsageEstimate
from clues_eval.methods.icl.hosted import chat
from clues_eval.methods.icl.hosted.replies import parse_reply
from clues_eval.protocol import Prediction, Query, Status
from clues_eval.utils.files import digest
from clues_eval.utils.progress import track


@dataclass
class ServerPredictor:
    server: Server
    chat: chat.Chat
    max_new_tokens: int
    seed: int
    budget: Budget
    cached_as: Sequence[str | None] | None
    """What, besides the request, says which model answers; None keeps no replies."""
    notes: dict[str, Any] = field(default_factory=dict)

    def facts(self) -> dict[str, Any]:
        return {"shots_used": self.chat.shots_used, "trainable_parameters": 0} | self.notes

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        replies = self._known(queries)
        asked = [query for query in dict.fromkeys(queries) if query not in replies]
        with closing(Client(self.server, self._options())) as client:
            pool = ThreadPoolExecutor(self.server.concurrency)
            try:
                # One request goes first, to fail early, settle the options and warm the provider's prefix cache.
                replies |= {query: self._ask(client, query) for query in asked[:1]}
                pending = [(query, pool.submit(self._ask, client, query)) for query in asked[1:]]
                replies |= {query: future.result() for query, future in track(pending, "asking")}
            finally:
                pool.shutdown(cancel_futures=True)
        self._record(replies, len(asked))
        self.notes["items_cut"] = sum(self._was_cut(query, replies[query]) for query in queries)
        return [self._prediction(query, replies[query]) for query in queries]

    def estimate(self, queries: Sequence[Query]) -> UsageEstimate:
        known = self._known(queries)
        asked = [self.chat.messages(query) for query in dict.fromkeys(queries) if query not in known]
        shown = [turn for turn in self.chat.prefix if turn["role"] == "assistant"]
        usual = chat.tokens_in(shown) / len(shown) if shown else self.max_new_tokens
        read, written = sum(map(chat.tokens_in, asked)), round(usual * len(asked))
        prompt = "\n".join(f"[{turn['role']}] {turn['content']}" for turn in self.chat.messages(queries[0]))
        return UsageEstimate(len(asked), len(known), read, written, self.budget.cost(read, written), prompt)

    def _options(self) -> dict[str, Any]:
        options = {"max_tokens": self.max_new_tokens, "temperature": 0, "seed": self.seed}
        return options | ({"response_format": form} if (form := self.chat.response_format()) else {})

    def _key(self, query: Query) -> str:
        return digest([self.cached_as, self._options(), self.chat.messages(query)])

    def _known(self, queries: Sequence[Query]) -> dict[Query, Reply]:
        ledger = Ledger()
        return {query: reply for query in queries if self.cached_as and (reply := ledger.reply(self._key(query)))}

    def _ask(self, client: Client, query: Query) -> Reply:
        messages = self.chat.messages(query)
        most = chat.tokens_in(messages, chat.FEWEST_BYTES_PER_TOKEN), self.max_new_tokens
        with self.budget.reserving(*most) as used:
            reply = client.ask(messages)
            # A server that reports no usage may still charge.
            used(*((reply.prompt_tokens, reply.completion_tokens) if reply.prompt_tokens else most))
        if self.cached_as and not self._was_cut(query, reply):  # the server's window may be mended before a new run
            Ledger().keep(self._key(query), reply)
        return reply

    def _was_cut(self, query: Query, reply: Reply) -> bool:
        return 0 < reply.prompt_tokens * chat.MOST_BYTES_PER_TOKEN < chat.size(self.chat.messages(query))

    def _prediction(self, query: Query, reply: Reply) -> Prediction:
        if reply.status:
            return Prediction(status=cast(Status, reply.status), raw=reply.text)
        return parse_reply(reply.text or "", query, self.chat.task)

    def _record(self, replies: dict[Query, Reply], asked: int) -> None:
        counts = ("prompt_tokens", "completion_tokens", "cached_tokens")
        usage = {name: sum(getattr(reply, name) for reply in replies.values()) for name in counts}
        cost = self.budget.cost(usage["prompt_tokens"], usage["completion_tokens"])
        self.notes = {
            **usage,
            **({} if cost is None else {"cost": round(cost, 6)}),
            "requests": asked,
            "cached_replies": len(replies) - asked,
            "served_model": ", ".join(sorted({reply.model for reply in replies.values()})),
        }
