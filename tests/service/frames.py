"""Messages of the service in their first form, for tests to vary."""

START = "2026-04-01T01:00:00.250Z"
START_SECONDS = 1_775_005_200.25
SATO = {"speakerId": "s1", "displayName": "佐藤"}
TRACK = {"trackId": "t1", "speakerId": "s1"}


def utterance(**changes):
    return {
        "utteranceId": "u1",
        "revision": 1,
        "stage": "final",
        "text": "内緒の話",
        "startedAt": START,
        "speakerId": "s1",
        **changes,
    }


def said(**changes):
    return {"type": "utterance", "utterance": utterance(**changes)}


def snapshot(**changes):
    return {"speakers": [SATO], "tracks": [TRACK], "speakingTrackIds": [], "recent": [], **changes}


def welcome(**changes):
    return {"type": "welcome", "sessionId": "m1", **snapshot(), **changes}


def error(code, fatal=True):
    return {"type": "error", "code": code, "fatal": fatal, "message": "内緒の理由"}
