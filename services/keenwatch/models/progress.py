"""Tell work that is slow from work that has stopped."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Of one kind of work. One thread does the work, and any may look."""

    def __init__(self) -> None:
        self.under_way = 0
        self._begun_s = -math.inf
        self._layer_hook: Any = None
        self.advanced_s = -math.inf

    @property
    def is_busy(self) -> bool:
        return self.under_way > 0

    @property
    def stalled_s(self) -> float:
        """How long there has been work, and no sign of progress."""
        return time.monotonic() - max(self._begun_s, self.advanced_s) if self.is_busy else 0

    @contextmanager
    def working(self) -> Iterator[None]:
        if not self.is_busy:
            self._begun_s = time.monotonic()
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1

    def advance(self) -> None:
        self.advanced_s = time.monotonic()

    def count_the_next_layer(self) -> None:
        """A long step shows its progress layer by layer. A hook that stayed on would slow every step down."""
        modules = sys.modules.get("torch.nn.modules.module")  # Another thread may be importing it.
        if self._layer_hook is None and (register := getattr(modules, "register_module_forward_pre_hook", None)):
            self._layer_hook = register(self._on_layer)

    def _on_layer(self, *_: object) -> None:
        self.advance()
        if hook := self._layer_hook:
            hook.remove()
            self._layer_hook = None


CALLS = Progress()
"""The calls that this process is answering. An engine with a queue of its own advances it with each token."""
BORROWING = Progress()
"""Its calls to other stages and to a model server. While it only waits for those, any fault is theirs."""
