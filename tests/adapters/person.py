"""A person who answers an adapter's interview from a script."""

from mojiokoshi_relay.adapter import Secret
from mojiokoshi_relay.util.translation import translated


class Person:
    def __init__(self, language, *answers):
        self.language = language
        self.answers = list(answers)
        self.seen = []

    def say(self, text):
        self.seen.append(translated(text, self.language))

    async def text(self, question, default=None):
        return self.answers.pop(0)

    async def secret(self, question, optional=False):
        answer = self.answers.pop(0)
        assert isinstance(answer, Secret)
        return answer.reveal()

    async def choose(self, question, options):
        self.say(question)
        self.seen += (options := [translated(each, self.language) for each in options])
        wanted = self.answers.pop(0)
        (index,) = (index for index, option in enumerate(options) if wanted in option)
        return index

    async def log_in(self, key, log_in):
        return await log_in()
