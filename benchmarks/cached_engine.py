"""An engine that remembers on disk what its model answered, so that an experiment pays only for what it changes."""

import hashlib
import pickle
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Embedding, Engine, Matched, Matcher, Prompt


def _digest(array: NDArray[Any]) -> str:
    return hashlib.sha1(array.tobytes() + repr(array.shape).encode()).hexdigest()


class CachedEngine:
    def __init__(self, engine: Engine, path: Path) -> None:
        self.engine = engine
        self.info = engine.info
        self._database = sqlite3.connect(path, isolation_level=None, timeout=60)
        self._database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, value BLOB)"
        )

    def recall(self, *key: object) -> Any:
        row = self._database.execute("SELECT value FROM answers WHERE key = ?", [self._key(key)]).fetchone()
        return row and pickle.loads(row[0])

    def remember(self, value: Any, *key: object) -> Any:
        self._database.execute("REPLACE INTO answers VALUES (?, ?)", [self._key(key), pickle.dumps(value)])
        return value

    def _key(self, key: object) -> str:
        return repr((self.info.name, self.info.precision, key))

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        key = _digest(picture)
        return self.recall(key) or self.remember(await self.engine.encode(picture, priority), key)

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_CachedPrefix":
        return _CachedPrefix(self, images, priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        key = [
            ([_digest(image.tokens) for image in p.images], p.text, p.max_tokens, p.lead, p.json_schema)
            for p in prompts
        ]
        return self.recall(key) or self.remember(await self.engine.generate(prompts, priority), key)


class _CachedPrefix:
    def __init__(self, cache: CachedEngine, images: Sequence[Embedding], priority: Priority) -> None:
        self._cache = cache
        self._images = [_digest(image.tokens) for image in images]
        self._prefix = cache.engine.prefix(images, priority)

    async def ask(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]:
        keys = [(self._images, q.text, q.answers, q.lead) for q in questions]
        new = [(key, q) for key, q in zip(keys, questions, strict=True) if self._cache.recall(*key) is None]
        for (key, _), logits in zip(new, await self._prefix.ask([q for _, q in new]), strict=True):
            self._cache.remember(logits, *key)
        return [self._cache.recall(*key) for key in keys]


class CachedMatcher:
    def __init__(self, matcher: Matcher, name: str, cache: CachedEngine) -> None:
        """`name` stands for the model and its phrases."""
        self._matcher, self._name, self._cache = matcher, name, cache

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched:
        key = (self._name, [*map(_digest, pictures)])
        if (matched := self._cache.recall(*key)) is None:
            matched = self._cache.remember(await self._matcher.match(pictures, priority), *key)
        return matched

    async def embed_queries(self, queries: Sequence[str], priority: Priority) -> NDArray[np.float32]:
        return await self._matcher.embed_queries(queries, priority)

    async def embed(self, phrases: Sequence[str], priority: Priority) -> NDArray[np.float32]:
        return await self._matcher.embed(phrases, priority)
