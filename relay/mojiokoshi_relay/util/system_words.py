"""What the operating system and SQLite commonly say, so that it can be translated."""

import errno
import socket

from mojiokoshi_relay.util.translation import Text

_BY_NUMBER = {
    errno.EACCES: Text("Permission denied"),
    errno.EPERM: Text("Operation not permitted"),
    errno.ENOENT: Text("No such file or directory"),
    errno.EEXIST: Text("File exists"),
    errno.EISDIR: Text("Is a directory"),
    errno.ENOTDIR: Text("Not a directory"),
    errno.ENAMETOOLONG: Text("File name too long"),
    errno.ELOOP: Text("Too many levels of symbolic links"),
    errno.EROFS: Text("Read-only file system"),
    errno.EBUSY: Text("Device or resource busy"),
    errno.EIO: Text("Input/output error"),
    errno.EMFILE: Text("Too many open files"),
    errno.ENOSPC: Text("No space left on device"),
    errno.EDQUOT: Text("Disk quota exceeded"),
    errno.EFBIG: Text("File too large"),
    errno.EADDRINUSE: Text("Address already in use"),
    errno.EADDRNOTAVAIL: Text("Cannot assign requested address"),
    errno.ECONNREFUSED: Text("Connection refused"),
}
_BY_WORDS: dict[str, Text] = {
    words: words
    for words in (
        Text("Name or service not known"),
        Text("Temporary failure in name resolution"),
        Text("attempt to write a readonly database"),
        Text("database disk image is malformed"),
        Text("database is locked"),
        Text("database or disk is full"),
        Text("disk I/O error"),
        Text("file is not a database"),
        Text("unable to open database file"),
    )
}


def system_words(error: BaseException) -> str:
    """Says why a system or SQLite call failed. Unknown words stay as the system gave them."""
    if not isinstance(error, OSError):
        return _BY_WORDS.get(str(error), str(error))
    # A failed look-up of a name is numbered in a series of its own.
    if error.errno in _BY_NUMBER and not isinstance(error, socket.gaierror):
        return _BY_NUMBER[error.errno]
    words = error.strerror or type(error).__name__
    return _BY_WORDS.get(words, words)
