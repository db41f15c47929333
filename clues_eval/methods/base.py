"""What the built-in methods share: checked settings, and an identity for the run's key."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clues_eval.errors import InputError
from clues_eval.protocol import Query, TaskInfo

if TYPE_CHECKING:
    from clues_eval.backends.checkpoint import Checkpoint

Count = Annotated[int, Field(gt=0)]


@dataclass
class EachQuery:
    answer: Callable[[Query], Collection[str]]

    def predict(self, queries: Sequence[Query]) -> list[Collection[str]]:
        return [self.answer(query) for query in queries]


class BuiltIn(BaseModel):
    """Holds settings only. Models and clients load in `fit`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the method's predictions change, so that old runs are not resumed."""
    incidental: ClassVar[set[str]] = set()
    """Settings that cannot change a prediction, and so may differ when a run resumes."""
    added: ClassVar[set[str]] = set()
    """Settings newer than the method's first release. Each one's default must keep the earlier behaviour:
    it then stays out of the key, so that earlier runs still resume."""

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as errors:
            error = errors.errors()[0]
            setting = f" {error['loc'][0]}={error['input']!r}" if error["loc"] else ""
            raise InputError(f"{self.name}: bad setting{setting}: {error['msg']}") from None

    def version_on(self, task: TaskInfo) -> int | None:
        """Where predictions changed for some tasks only, so that runs of the others still resume."""
        return None

    def identity(self) -> dict[str, Any]:
        unused = self.added - self.model_dump(exclude_defaults=True).keys()
        settings = self.model_dump(exclude=self.incidental | unused)
        return {"name": self.name, "version": self.version, "settings": settings}


class WithModel(BuiltIn):
    model: str
    revision: str | None = None
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    incidental: ClassVar[set[str]] = {"device", "dtype", "revision"}  # the last two count as resolved

    def checkpoint(self) -> "Checkpoint":
        from clues_eval.backends.checkpoint import Checkpoint

        return Checkpoint.resolve(self.model, self.revision, self.device, self.dtype)

    def identity(self) -> dict[str, Any]:
        return super().identity() | self.checkpoint().identity()
