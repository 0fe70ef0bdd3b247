"""The relay's own device. Its keys are stored before they are published, and replace no others."""

import asyncio
import json
from dataclasses import dataclass

from vodozemac import Account, Session

from mojiokoshi_adapters.matrix.client import (
    DEVICE_NAME,
    Client,
    Json,
    body_of,
    is_relay_device,
    nested,
    path,
)
from mojiokoshi_adapters.matrix.encryption import keys
from mojiokoshi_adapters.matrix.errors import NEW_TOKEN, errcode
from mojiokoshi_adapters.matrix.room import MEGOLM
from mojiokoshi_relay.adapter import KeepSecret, NeedsOperator, NotSent, Text

# A key beside the pickle would protect nothing: what guards it is access to the store.
_PICKLE_KEY = bytes(32)
# Another destination of this account may be halfway through publishing the same identity.
_SETTLE_SECONDS = 1


@dataclass(frozen=True, slots=True)
class OwnDevice:
    device: keys.Device
    published: Json
    """The device's keys, with every signature that they have."""
    account: Account

    def to_device(self, reader: keys.Device, session: Session, kind: str, content: Json) -> Json:
        """Gives an event that only `reader` can open."""
        event = {
            "type": kind,
            "content": content,
            "sender": self.device.user,
            "keys": {"ed25519": self.device.ed25519},
            "sender_device_keys": self.published,
            "recipient": reader.user,
            "recipient_keys": {"ed25519": reader.ed25519},
        }
        form, body = session.encrypt(keys.to_json(event)).to_parts()
        return {
            "algorithm": keys.OLM,
            "sender_key": self.device.curve25519,
            "ciphertext": {reader.curve25519: {"type": form, "body": keys.to_base64(body)}},
        }


@dataclass(frozen=True, slots=True)
class Unpublished:
    """The store has no keys for the device yet, and this process may not add any."""

    can_verify: bool


@dataclass(frozen=True, slots=True)
class Login:
    client: Client
    user: str
    device_id: str
    keep: KeepSecret

    async def device(self) -> OwnDevice | Unpublished:
        """Gives the relay's device, after publishing and signing whatever the homeserver lacks."""
        if not self.device_id:
            raise NeedsOperator(
                Text("the room is encrypted, and the access token has no device to encrypt with"),
                Text("{log_in}, choosing user name and password", log_in=NEW_TOKEN),
            )
        listing = await self.client.keys_of(self.user)
        new = Account().pickle(_PICKLE_KEY)
        kept = await self.keep(f"device {self.user} {self.device_id}", new)
        account = Account.from_pickle(kept, _PICKLE_KEY) if kept else None
        # Synapse would let us overwrite the listed keys, which would break the app that owns them.
        if (listed := self._listed(listing)) and not (
            account and listed.get("keys") == self._device_keys(account)["keys"]
        ):
            raise _not_our_keys(listed)
        if account is None:
            return Unpublished(self._is_free_for(await self._identity(), listing))
        if not listed:
            listing = await self._publish(account)
        if not self._checked(listing).verified:
            listing = await self._cross_sign(account, listing)
        published = {k: v for k, v in self._listed(listing).items() if k != "unsigned"}
        return OwnDevice(self._checked(listing), published, account)

    async def _publish(self, account: Account) -> Json:
        # The name tells a lost store from another app's token. All else works without it.
        name = {"display_name": DEVICE_NAME}
        await self.client.ask("PUT", path("devices", self.device_id), json=name)
        # No one-time keys, since we read nothing.
        await self.client.post(path("keys", "upload"), {"device_keys": self._device_keys(account)})
        return await self.client.keys_of(self.user)

    async def _cross_sign(self, account: Account, listing: Json) -> Json:
        if (identity := await self._identity()) is None:
            return listing
        if self._is_free_for(identity, listing) and not self._is_ours(identity, listing):
            where = path("keys", "device_signing", "upload")
            reply = await self.client.ask("POST", where, json=identity["public"])
            # The server wants a password, as those before Matrix 1.11 do even the first time.
            if reply.status == 401 and "flows" in reply.body:
                await asyncio.sleep(_SETTLE_SECONDS)
            # A server that allows no identity still lets us post, unverified.
            elif reply.status not in (403, 404) or not errcode(reply):
                body_of(reply)
            listing = await self.client.keys_of(self.user)
        if not self._is_ours(identity, listing):
            return listing
        signer = Account.from_pickle(identity["signer"], _PICKLE_KEY)
        device = keys.signed(self._device_keys(account), self.user, keys.public_key(signer), signer)
        signatures = {self.user: {self.device_id: device}}
        await self.client.post(path("keys", "signatures", "upload"), signatures)
        # A 200 can hold failures, so only what is listed counts.
        return await self.client.keys_of(self.user)

    async def _identity(self) -> Json | None:
        kept = await self.keep(f"identity {self.user}", json.dumps(_new_identity(self.user)))
        return dict(json.loads(kept)) if kept else None

    def _is_free_for(self, identity: Json | None, listing: Json) -> bool:
        """Tells whether the account has no identity other than `identity`."""
        master = nested(listing, "master_keys", self.user)
        return not master or master.get("keys") == nested(identity, "public", "master_key", "keys")

    def _is_ours(self, identity: Json, listing: Json) -> bool:
        signer = keys.cross_signing_key(self.user, "self_signing", listing)
        return signer in identity["public"]["self_signing_key"]["keys"].values()

    def _listed(self, listing: Json) -> Json:
        return nested(listing, "device_keys", self.user, self.device_id)

    def _checked(self, listing: Json) -> keys.Device:
        for device in keys.devices_of(self.user, listing):
            if device.id == self.device_id:
                return device
        raise NotSent(Text("the homeserver does not list the relay's keys yet"))

    def _device_keys(self, account: Account) -> Json:
        described = {
            "user_id": self.user,
            "device_id": self.device_id,
            "algorithms": [keys.OLM, MEGOLM],
            "keys": {
                f"curve25519:{self.device_id}": account.curve25519_key.to_base64(),
                f"ed25519:{self.device_id}": keys.public_key(account),
            },
        }
        return keys.signed(described, self.user, self.device_id, account)


def _new_identity(user: str) -> Json:
    """Makes a cross-signing identity.

    Only the key that signs devices is kept: a master key needs safer storage than ours.
    """
    # An account is the bindings' only way to hold a signing key.
    signers = {usage: Account() for usage in ("master", "self_signing", "user_signing")}
    master, public = signers["master"], {}
    for usage, signer in signers.items():
        key = keys.public_key(signer)
        described = {"user_id": user, "usage": [usage], "keys": {f"ed25519:{key}": key}}
        public[f"{usage}_key"] = keys.signed(described, user, keys.public_key(master), master)
    return {"public": public, "signer": signers["self_signing"].pickle(_PICKLE_KEY)}


def _not_our_keys(listed: Json) -> NeedsOperator:
    if is_relay_device(listed):
        return NeedsOperator(
            Text("this store lacks the encryption keys that a relay made for the access token"),
            Text(
                "use that relay's store or restore its backup; if it is lost, {log_in}",
                log_in=NEW_TOKEN,
            ),
        )
    return NeedsOperator(
        Text("the access token belongs to another app, whose encryption keys the relay lacks"),
        Text("{log_in}, choosing user name and password", log_in=NEW_TOKEN),
    )
