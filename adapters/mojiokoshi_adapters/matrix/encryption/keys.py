"""Signed keys as a homeserver lists them. Anyone can publish anything there. No I/O."""

import base64
import json
from typing import Any, NamedTuple

from vodozemac import Account, Curve25519PublicKey, Ed25519PublicKey, Ed25519Signature

from mojiokoshi_adapters.matrix.client import Json, nested

OLM = "m.olm.v1.curve25519-aes-sha2"
ONE_TIME_KEY = "signed_curve25519"


class Device(NamedTuple):
    user: str
    id: str
    curve25519: str
    ed25519: str
    verified: bool
    """True if the device's owner has cross-signed it."""


def devices_of(user: str, listing: Json) -> list[Device]:
    """Gives the user's devices in a /keys/query reply that are self-signed under their own name."""
    signer = cross_signing_key(user, "self_signing", listing)
    devices = []
    for device_id, keys in nested(listing, "device_keys", user).items():
        curve = nested(keys, "keys").get(f"curve25519:{device_id}")
        own = nested(keys, "keys").get(f"ed25519:{device_id}")
        if (
            isinstance(curve, str)
            and isinstance(own, str)
            and (keys.get("user_id"), keys.get("device_id")) == (user, device_id)
            and _is_signed(keys, user, device_id, own)
        ):
            verified = signer is not None and _is_signed(keys, user, signer, signer)
            devices.append(Device(user, device_id, curve, own, verified))
    return devices


def cross_signing_key(user: str, usage: str, listing: Json) -> str | None:
    """Gives the user's master key, or another key if the master key has signed it."""
    listed = nested(listing, f"{usage}_keys", user)
    match listed.get("user_id"), listed.get("usage"), list(nested(listed, "keys").values()):
        case owner, list(usages), [str(key)] if owner == user and usage in usages:
            if usage == "master":
                return key
            master = cross_signing_key(user, "master", listing)
            return key if master and _is_signed(listed, user, master, master) else None
    return None


def one_time_key(device: Device, claimed: Json) -> Curve25519PublicKey | None:
    """Gives the device's key from a /keys/claim reply. Raises `ValueError` if it is malformed."""
    for offered in nested(claimed, "one_time_keys", device.user, device.id).values():
        key = nested(offered).get("key")
        if isinstance(key, str) and _is_signed(offered, device.user, device.id, device.ed25519):
            return Curve25519PublicKey.from_base64(key)
    return None


def signed(value: Json, user: str, key_id: str, signer: Account) -> Json:
    signature = {f"ed25519:{key_id}": signer.sign(_signable(value)).to_base64()}
    return value | {"signatures": {user: nested(value, "signatures", user) | signature}}


def public_key(signer: Account) -> str:
    return signer.ed25519_key.to_base64()


def to_json(value: Any) -> bytes:
    """Gives Matrix's canonical JSON. Escapes would double the size of Japanese text."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def to_base64(data: bytes, url_safe: bool = False) -> str:
    return base64.b64encode(data, b"-_" if url_safe else None).decode().rstrip("=")


def _is_signed(value: Json, user: str, key_id: str, key: str) -> bool:
    signature = nested(value, "signatures", user).get(f"ed25519:{key_id}")
    if not isinstance(signature, str):
        return False
    try:
        signer = Ed25519PublicKey.from_base64(key)
        signer.verify_signature(_signable(value), Ed25519Signature.from_base64(signature))
    except ValueError:
        return False
    return True


def _signable(value: Json) -> bytes:
    return to_json({name: value[name] for name in value.keys() - {"signatures", "unsigned"}})
