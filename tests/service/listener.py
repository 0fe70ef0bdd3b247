import asyncio


class Recorder:
    """A listener that keeps what it is told."""

    def __init__(self):
        self.welcomes = []
        self.speech = []
        self.names = []
        self.drops = []
        self.problems = []

    async def welcomed(self, session_id, recent):
        self.welcomes.append((session_id, [speech.text for speech in recent]))

    async def heard(self, speech):
        self.speech.append(speech)

    def named(self, speaker_id, display_name):
        self.names.append((speaker_id, display_name))

    def dropped(self, last_heard_at):
        self.drops.append(last_heard_at)

    def rejected(self, problem):
        self.problems.append(problem)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
