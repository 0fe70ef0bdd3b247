"""Which of the keys that a homeserver lists are believed. The sound ones are a real client's."""

from copy import deepcopy

from vodozemac import Account

from mojiokoshi_adapters.matrix.encryption import keys
from tests.platforms.matrix_room import V3

JUNK = None, 5, "", "!", "\ud800", "A" * 43, [], ["master"], {}, {"a": 1.5}


def places(value, path=()):
    """Every place in nested objects that a signature should cover."""
    for name, inner in value.items():
        if name not in ("unsigned", "signatures"):
            yield (*path, name)
            if isinstance(inner, dict):
                yield from places(inner, (*path, name))


def with_value(listing, path, value):
    changed = inner = deepcopy(listing)
    for name in path[:-1]:
        inner = inner[name]
    inner[path[-1]] = value
    return changed


async def test_a_key_counts_only_with_its_whole_chain_of_signatures(synapse):
    app, asker = await synapse.app(), await synapse.user()
    user, device_id = app.user.id, app.device_id
    listing = await asker.call("POST", f"{V3}/keys/query", {"device_keys": {user: []}})
    (device,) = keys.devices_of(user, listing)
    assert device.verified and device.id == device_id

    for path in places({"device_keys": listing["device_keys"]}):
        for junk in JUNK:
            assert keys.devices_of(user, with_value(listing, path, junk)) == [], path
    unverified = [device._replace(verified=False)]
    for path in places({part: listing[part] for part in ("master_keys", "self_signing_keys")}):
        for junk in JUNK:
            if (changed := with_value(listing, path, junk)) != listing:
                assert keys.devices_of(user, changed) == unverified, path
    listed = listing["device_keys"][user]
    assert keys.devices_of(asker.id, {"device_keys": {asker.id: listed}}) == []

    wanted = {"one_time_keys": {user: {device_id: keys.ONE_TIME_KEY}}}
    claimed = await asker.call("POST", f"{V3}/keys/claim", wanted)
    assert keys.one_time_key(device, claimed)
    for path in places({"one_time_keys": claimed["one_time_keys"]}):
        for junk in *JUNK, Account().curve25519_key.to_base64():
            assert keys.one_time_key(device, with_value(claimed, path, junk)) is None, path
