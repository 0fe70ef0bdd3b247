"""Checks that a webhook was signed by the service."""

import base64

from standardwebhooks import Webhook

from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.secret import Secret


def verifier(secret: Secret) -> Webhook:
    # The library takes any text, dropping what is not base64, and then refuses every event.
    text = secret.reveal().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < 16:
        raise problems.BAD_WEBHOOK_SECRET.error()
    return Webhook(key)
