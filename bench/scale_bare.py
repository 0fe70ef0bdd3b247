"""The least that any relay on our libraries does: no store, no pacing, no polling, no checks."""

import asyncio
import gc
import json
import sys
from pathlib import Path

import aiohttp
import uvloop
from websockets.asyncio.client import connect

from mojiokoshi_relay.service.link import Link


async def forward(http: aiohttp.ClientSession, pasted: str, slack: dict[str, str]) -> None:
    link, posted = Link.parse(pasted), {}
    headers = {"Authorization": f"Bearer {slack['bot_token']}"}
    async with connect(link.subscribe_url, compression=None, ping_interval=None) as socket:
        await socket.send(json.dumps({"type": "hello", "protocolVersion": 1, "token": link.token}))
        async for frame in socket:
            said = json.loads(frame).get("utterance")
            if said and said["stage"] != "partial":
                body = {"channel": slack["channel"], "text": said["text"]}
                if ts := posted.pop(said["utteranceId"], None):
                    body["ts"] = ts
                url = slack["api_url"] + ("chat.update" if ts else "chat.postMessage")
                async with http.post(url, json=body, headers=headers) as response:
                    posted[said["utteranceId"]] = json.loads(await response.read())["ts"]


async def main(file: Path) -> None:
    gc.disable()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await asyncio.gather(*(forward(http, *each) for each in json.loads(file.read_bytes())))


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1])))
