"""Connects to PostgreSQL: at any address that libpq takes, through a pooler, and after a failover.

A transaction pooler gives each transaction another of the server's sessions, so nothing here is
set for a session, and no statement is prepared.
"""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from sqlalchemy import Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import Problem

_READ_ONLY = "25006"
# The address may override each of these.
_DEFAULTS = {
    # A dead network is noticed in seconds, not in the system's hours.
    "connect_timeout": 5,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}
_REQUIRE_WRITES = """
    DO $$ BEGIN
        IF current_setting('transaction_read_only')::bool THEN RAISE read_only_sql_transaction;
        END IF;
    END $$
"""
_TAKES_NO_WRITES = Problem(
    "the PostgreSQL server is read-only, as a standby is",
    "wait for a failover to end; if it lasts, give `store` the primary's address, and check that "
    "default_transaction_read_only is off",
)
_POOLS_STATEMENTS = Problem(
    "the pooler in front of PostgreSQL is in statement mode, which allows no transactions",
    "set its pool_mode to transaction or session",
)


def engine_for(address: str, **options: Any) -> Engine:
    try:
        engine = create_engine("postgresql+psycopg://", **options)
    except ImportError:
        raise problems.NO_DRIVER.error() from None
    parameters = _DEFAULTS | _parameters(address) | {"client_encoding": "UTF8"}

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, record: Any, _arguments: object, given: dict[str, Any]) -> Any:
        connection, record.info["read_only"] = _connect(given | parameters)
        return connection

    # A read-only server may stay one for good, while its address comes to lead to the new primary.
    @event.listens_for(engine, "checkin")
    def drop_if_read_only(_connection: object, record: Any) -> None:
        if record.info.pop("read_only", False):
            record.invalidate()

    @event.listens_for(engine, "handle_error")
    def drop_all_once_read_only(context: ExceptionContext) -> None:
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
            context.is_disconnect = True

    # A replica frozen inside a transaction would otherwise lock the lease for good.
    @event.listens_for(engine, "begin")
    def limit_idling(db: Connection) -> None:
        if db.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5s'")

    return engine


def require_writes(db: Connection) -> None:
    """Fails as a write would on a read-only server. It needs no table."""
    db.exec_driver_sql(_REQUIRE_WRITES)


def problem_in(error: DBAPIError | OSError) -> Problem | None:
    """Gives the problem if the server is read-only, or its pooler allows no transactions."""
    original = getattr(error, "orig", None)
    if (state := getattr(original, "sqlstate", None)) == _READ_ONLY:
        return _TAKES_NO_WRITES
    # PgBouncer gives all of its own refusals this one code.
    if state == "08P01" and "statement pooling" in str(original):
        return _POOLS_STATEMENTS
    return None


def _connect(parameters: dict[str, Any]) -> tuple[Any, bool]:
    """Gives a connection, and whether it is read-only.

    Of several hosts, one that takes writes is preferred. libpq can only insist on that, which would
    shut out a command that just reads, and trust what a pooler remembers from before a failover.
    """
    import psycopg

    first = psycopg.connect(**parameters, prepare_threshold=None, autocommit=True)
    is_read_only = first.execute("SHOW transaction_read_only").fetchone() == ("on",)
    first.autocommit = False
    if is_read_only:
        with suppress(psycopg.OperationalError):
            insisting: dict[str, Any] = {"target_session_attrs": "read-write"} | parameters
            primary = psycopg.connect(**insisting, prepare_threshold=None)
            first.close()
            return primary, False
    return first, is_read_only


def _parameters(address: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parameters = conninfo_to_dict(_escaped(address))
        if not re.fullmatch(r"[\d, ]*", str(parameters.get("port", ""))):
            raise ValueError
    except (ProgrammingError, ValueError):
        # libpq's own words would quote the address, or the password that it took for a port.
        raise problems.BAD_STORE_URL.error() from None
    return parameters


def _escaped(address: str) -> str:
    """Escapes a URL's password. libpq would misread the /, ? or % that generated ones may hold."""
    if not (url := re.fullmatch(r"(\w+)(?:\+\w+)?://(.*?)(\?\w+=.*)?", address)):
        return address
    scheme, place, query = url.groups("")
    # The rest of such a password would be taken for the host, which errors quote.
    if place.count("@") > 1:
        raise ValueError
    if login := re.fullmatch(r"([^:/\[]*):(.*)@(.*)", place):
        place = f"{login[1]}:{quote(unquote_to_bytes(login[2]), safe='')}@{login[3]}"
    return f"{scheme}://{place}{query}"
