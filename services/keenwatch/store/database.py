"""Transactions on SQLite or PostgreSQL, off the event loop."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Executable,
    Table,
    create_engine,
    event,
    exc,
    literal_column,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite

from keenwatch.core.errors import InputError, StoreError

T = TypeVar("T")

_CONNECTIONS = 6
_IDLE_TRANSACTION_MS = 5000
_CONNECT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 30, "isolation_level": None},  # `transaction` says BEGIN itself.
    # Without these, a server that has vanished holds a call for many minutes.
    "postgresql": {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2},
}
_NOW = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "date_part('epoch', clock_timestamp())",
}


class Database:
    def __init__(self, url: str) -> None:
        try:
            backend = make_url(url).get_backend_name()
            arguments = _CONNECT_ARGUMENTS[backend]
        except (exc.ArgumentError, KeyError, ValueError):
            raise InputError("database must be a URL that starts with sqlite:/// or postgresql://") from None
        # Parameters are hidden from errors because one of them is a camera's password.
        self._engine = create_engine(
            url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True, pool_size=_CONNECTIONS
        )
        event.listen(self._engine, "connect", _make_durable if backend == "sqlite" else _bound_locks)
        # Threads of its own, so that an outage cannot hold up decoding.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "store")

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction() as config.attributes["connection"]:
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise InputError("the database was written by a later release of Keenwatch") from None

    async def read(self, query: Callable[..., T], *arguments: Any) -> T:
        """Runs `query(connection, *arguments)`."""
        return await self._run(query, arguments, writes=False)

    async def write(self, change: Callable[..., T], *arguments: Any) -> T:
        return await self._run(change, arguments, writes=True)

    async def _run(self, work: Callable[..., T], arguments: tuple[Any, ...], *, writes: bool) -> T:
        def run() -> T:
            with self.transaction(writes=writes) as connection:
                return work(connection, *arguments)

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # The fault is in the values, so trying again cannot help.
        except exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            raise StoreError(f"the database cannot be used: {reason}") from None

    def close(self) -> None:
        self._threads.shutdown()
        self._engine.dispose()


def _make_durable(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # What was announced must survive a power cut too.
    connection.execute("PRAGMA secure_delete = ON")  # What was erased must not linger in the file.


def _bound_locks(connection: Any, _: object) -> None:
    """A process that is paused inside a transaction loses it, and so holds up no other for long."""
    connection.cursor().execute(f"SET idle_in_transaction_session_timeout = {_IDLE_TRANSACTION_MS}")
    connection.commit()


def now(connection: Connection) -> ColumnElement[float]:
    """Seconds since 1970 on the database's clock, which is the one that all Coordinators share."""
    return literal_column(_NOW[connection.dialect.name], Double)


def insert_new(connection: Connection, table: Table, **row: Any) -> bool:
    """Whether the row was inserted. One with the same key is left as it is."""
    return connection.execute(_inserting(connection.dialect.name, table, False), row).first() is not None


def insert_all(connection: Connection, table: Table, rows: Sequence[dict[str, Any]], *, replace: bool = False) -> None:
    if rows:
        connection.execute(_inserting(connection.dialect.name, table, replace), rows).all()


def upsert(connection: Connection, table: Table, **row: Any) -> None:
    """Values may be SQL expressions, and columns that are left out keep theirs."""
    statement = insert(connection.dialect.name, table).values(row)
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=row))


def insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _inserting(dialect: str, table: Table, replace: bool) -> Executable:
    """With RETURNING, many rows go as one statement. psycopg would pipeline them, which no idle timeout covers."""
    statement = insert(dialect, table)
    if replace:
        values = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)
    else:
        statement = statement.on_conflict_do_nothing()
    return statement.returning(*table.primary_key)


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")
