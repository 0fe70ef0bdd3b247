"""A real PgBouncer and a real nginx on loopback, where they are installed."""

import os
import shutil
import socket
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from yarl import URL

from tests.harness import free_port
from tests.platforms.postgres import missing, server_user, watched

_PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = {mode}
; No client keeps meeting the same session by luck.
server_round_robin = 1
server_login_retry = 1
"""
_NGINX = """
daemon off;
master_process off;
pid pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    upstream relay {{ server {page}; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{ {directives} }}
    }}
}}
"""


@contextmanager
def pgbouncer(database, mode):
    """Gives the URL of the same database through it."""
    url, port = URL(database), free_port()
    files = {
        "ini": _PGBOUNCER.format(url=url, port=port, mode=mode),
        "users": f'"{url.user}" "{url.password}"\n',
    }
    with _serving("pgbouncer", ["ini"], files, port, server_user()):
        yield str(url.with_port(port))


@contextmanager
def nginx(port, page, directives):
    """`directives` may name the page at the URL `page` as PAGE, or as the upstream "relay"."""
    text = _NGINX.format(
        port=port, page=URL(page).authority, directives=directives.replace("PAGE", page)
    )
    with _serving("nginx", ["-p", ".", "-c", "conf", "-e", "stderr"], {"conf": text}, port):
        yield


@contextmanager
def _serving(name, arguments, files, port, user=None):
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    program = shutil.which(name, path=path) or missing(name)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-"))
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8")
    for each in (folder, *folder.iterdir()) if user else ():
        shutil.chown(each, user)
    with watched(folder, user, [program, *arguments]) as watcher:
        deadline = time.monotonic() + 60
        while not _is_listening(port):
            assert watcher.poll() is None and time.monotonic() < deadline, (
                folder / "log"
            ).read_text()
            time.sleep(0.02)
        yield


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
