"""An attachment, encrypted with a key that goes in its event."""

import hashlib
import secrets

from Crypto.Cipher import AES

from mojiokoshi_adapters.matrix.client import Json
from mojiokoshi_adapters.matrix.encryption.keys import to_base64


def encrypt_file(data: bytes) -> tuple[bytes, Json]:
    """Gives the bytes to upload, and the event's `file` object without its `url`."""
    key, nonce = secrets.token_bytes(32), secrets.token_bytes(8)
    encrypted = AES.new(key, AES.MODE_CTR, nonce=nonce).encrypt(data)
    return encrypted, {
        "v": "v2",
        "key": {
            "kty": "oct",
            "alg": "A256CTR",
            "key_ops": ["encrypt", "decrypt"],
            "ext": True,
            "k": to_base64(key, url_safe=True),
        },
        # The counter is the other half, and starts at zero.
        "iv": to_base64(nonce + bytes(8)),
        "hashes": {"sha256": to_base64(hashlib.sha256(encrypted).digest())},
    }
