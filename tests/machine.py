"""Gives a command a machine with a full disk, or with mounts of its own."""

import contextlib
import subprocess
import sys

import pytest


@contextlib.contextmanager
def files_of_at_most(size):
    """Needs no privilege: the kernel refuses the write as it would on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def in_a_namespace(folder, script, *command):
    """The mounts that `script` makes are seen by `command` alone, and end with it."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this machine allows no private mounts")
    whole = [*unshare, f'{script}; exec "$@"', "sh", *command]
    return subprocess.check_output(whole, cwd=folder, text=True, timeout=120).splitlines()
