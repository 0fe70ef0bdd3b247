"""Every form of address that `psql` takes leads from the config to a real PostgreSQL."""

import os
import subprocess
from urllib.parse import quote

import pytest
from yarl import URL

from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.util.errors import FixNeeded, explained
from tests.harness import free_port
from tests.store.access import transaction

PASSWORD = "p@ss w/rd%?"
FORMS = [
    "postgres://{user}:{escaped}@127.0.0.1:{port}/{user}",
    "postgresql://{user}:{escaped}@127.0.0.1:{port}",
    "postgresql://{user}:{escaped}@127.0.0.1:{closed},127.0.0.1:{port}/{user}",
    "postgresql://{user}:{escaped}@{escaped_folder}:{port}/{user}",
    "postgresql:///{user}?host={folder}&port={port}&user={user}&password={escaped}",
    "postgresql://127.0.0.1:{port}/{user}?user={user}&password={escaped}&application_name=a@b",
    "postgresql://{user}:{escaped}@127.0.0.1:{port}/{user}?sslmode=disable&connect_timeout=9",
    "postgresql://{user}:{escaped}@127.0.0.1:{port}/{user}?options=-c%20search_path%3Dpublic",
    "postgresql://{user}@127.0.0.1:{port}/{user}?passfile={passfile}",
    "postgresql://?service=minutes",
    "service=minutes",
    "host=127.0.0.1 port={port} dbname={user} user={user} password='{password}'",
    "application_name=議事録 host = {folder} port = {port} user = {user} password = '{password}'",
    "host=127.0.0.1,127.0.0.1 port={closed},{port} user={user} password='{password}' sslmode=allow",
]


@pytest.fixture(scope="module")
def parts(postgres, tmp_path_factory):
    user, folder = URL(postgres.database()).user, tmp_path_factory.mktemp("libpq")
    postgres.execute(f"ALTER ROLE {user} PASSWORD '{PASSWORD}'")
    (folder / "passwords").write_text(f"*:*:*:{user}:{PASSWORD}\n")
    (folder / "passwords").chmod(0o600)
    (folder / "services").write_text(
        f"[minutes]\nhost=127.0.0.1\nport={postgres.port}\nuser={user}\npassword={PASSWORD}\n"
    )
    return {
        "user": user,
        "password": PASSWORD,
        "escaped": quote(PASSWORD, safe=""),
        "port": postgres.port,
        "closed": free_port(),
        "folder": postgres.socket_folder,
        "escaped_folder": quote(str(postgres.socket_folder), safe=""),
        "passfile": folder / "passwords",
        "services": folder / "services",
    }


def location(store, folder):
    document = {"store": store, "destinations": {"out": {"adapter": "console"}}}
    return parse(document, folder).store_location()


def name_at(address):
    with transaction(address) as db:
        return db.exec_driver_sql("SELECT current_database()").scalar()


@pytest.mark.parametrize("form", FORMS)
def test_it_connects_in_place_and_as_a_secret(postgres, parts, tmp_path, monkeypatch, form):
    monkeypatch.setenv("PGSERVICEFILE", str(parts["services"]))
    monkeypatch.setenv("ADDRESS", address := form.format(**parts))
    psql = [postgres.programs / "psql", "-XAtwc", "SELECT current_database()", address]
    assert subprocess.check_output(psql, text=True, timeout=60).strip() == parts["user"]
    assert location(address, tmp_path) == location({"env": "ADDRESS"}, tmp_path) == address
    assert name_at(address) == parts["user"] and os.listdir(tmp_path) == []


def test_a_generated_password_needs_no_escapes(postgres):
    url = URL(postgres.database())
    for password in ("ab/c+d==", "12/x", "100%", "a?b#c"):
        postgres.execute(f"ALTER ROLE {url.user} PASSWORD '{password}'")
        assert name_at(str(url).replace(url.password, password)) == url.name


def test_the_address_decides_on_tls_and_on_time_outs(postgres):
    with pytest.raises(FixNeeded, match="does not support SSL"):
        name_at(f"{postgres.database()}?sslmode=require")
    with transaction(f"{postgres.database()}?connect_timeout=30") as db:
        given = db.connection.driver_connection.info.get_parameters()
    assert (given["connect_timeout"], given["keepalives_idle"]) == ("30", "5")


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://relay:secret/relay",
        "postgresql://relay:top@secret/x@127.0.0.1/relay",
        "postgresql://relay@127.0.0.1/relay?secret=1",
        "postgresql://relay:secret@[::1/relay",
        "host=127.0.0.1 password=top secret",
        "hots=127.0.0.1 password=secret",
    ],
)
def test_a_malformed_one_is_refused_without_being_quoted(address, tmp_path):
    with pytest.raises(FixNeeded, match="not a valid PostgreSQL address") as caught:
        name_at(location(address, tmp_path))
    assert "secret" not in explained(caught.value)


@pytest.mark.parametrize("name", ["year=2027.db", "data/host=a.db", "my host=a.db"])
def test_a_file_may_still_have_an_equals_sign_in_its_name(name, tmp_path):
    assert location(name, tmp_path) == tmp_path / name
