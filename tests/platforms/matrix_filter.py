"""A spam checker that Synapse loads. It refuses the words that `MatrixRoom.refuse` lists."""

import json
from pathlib import Path


class WordFilter:
    def __init__(self, config, api):
        self._folder = Path(config["folder"])
        api.register_spam_checker_callbacks(check_event_for_spam=self.check)

    async def check(self, event):
        # Only Synapse's own environment has it.
        from synapse.module_api import NOT_SPAM, errors

        file = list_of(self._folder, event.room_id)
        if event.type == "m.room.message" and file.exists():
            for word, errcode in json.loads(file.read_text(encoding="utf-8")).items():
                if word in event.content.get("body", ""):
                    return errors.Codes(errcode), {}
        return NOT_SPAM


def list_of(folder, room_id):
    return folder / f"refused-{room_id.encode().hex()}.json"
