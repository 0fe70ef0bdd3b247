"""The link that opens Slack's form for a new app, filled from our manifest."""

import re
from importlib.resources import files
from urllib.parse import quote


def creation_link() -> str:
    manifest = files(__package__).joinpath("app-manifest.yaml").read_text(encoding="utf-8")
    # Its comments would double the link's length.
    bare = re.sub(r" *#.*", "", manifest).strip()
    return f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(bare, safe='')}"
