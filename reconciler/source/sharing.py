"""Lets threads that ask the same question at once share an answer, but never a stale one."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

_T = TypeVar("_T")


@dataclass
class _Question(Generic[_T]):
    turn: threading.Lock = field(default_factory=threading.Lock)
    next_answer: Future[_T] = field(default_factory=Future)


class SharedCalls(Generic[_T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._questions: WeakValueDictionary[Hashable, _Question[_T]] = WeakValueDictionary()

    def call(self, key: Hashable, ask: Callable[[], _T]) -> _T:
        """A call under way may predate the push we were told of, so we join the one after it."""
        with self._lock:
            question = self._questions.setdefault(key, _Question())
        answer = question.next_answer
        with question.turn:
            if not answer.done():
                question.next_answer = Future()
                try:
                    answer.set_result(ask())
                except Exception as error:
                    answer.set_exception(error)
        return answer.result()
