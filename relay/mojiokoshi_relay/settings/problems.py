"""What can be wrong with a change of the settings."""

from mojiokoshi_relay.util.errors import Problem as P

NOT_SET_UP = P("the relay has not been set up yet", "add a destination first")
NOT_RELOADED = P("it is saved, but the relay has not taken it up: {why}")
FIXED = P("{key} is set by the environment variable {variable}", "change it there")
BAD_RETENTION = P("the days to keep a meeting are not a number from 0 to {most:,}", "type one")
BAD_ZONE = P("there is no such time zone", "choose one from the list")
LEFT_BLANK = P("“{what}” is blank", "fill it in")
OVERLONG = P("“{what}” is over {most:,} characters long", "shorten it")
TOO_MANY = P("“{what}” has over {most:,} entries", "remove some")
ODD_SECRET = P(
    "“{what}” holds a full-width character, a line break or a stray quote",
    "copy it again, with nothing else around it",
)
UNCHECKED = P("it could not be checked, so nothing was saved: {why}")

NO_SOURCE = P("there is no source named {name}", "open the settings again")
NO_DESTINATION = P("there is no destination named {name}", "open the settings again")
NAME_TAKEN = P("the name {name} is in use", "choose another")
SOURCE_IN_USE = P(
    "destinations still take from this source: {names}",
    "give them another source, or remove them first",
)
BAD_SERVICE_URL = P("the service's address cannot be used", "begin it with https://")
LAST_DESTINATION = P("this is the only destination", "add another before you remove it")
BAD_HOURS = P(
    "the hours “{hours}” cannot be read", "write days, times or both, like Mon-Fri 09:00-18:00"
)

NO_SUCH_PLATFORM = P("that platform cannot be set up on this page", "choose one from the list")
OUT_OF_TURN = P("the set-up is at another step", "load this screen again")
TYPE_SECRETS_AGAIN = P(
    "a saved secret is never sent to an address that may be new", "type these again too: {names}"
)
IN_FILE_ONLY = P(
    "this page cannot name a file or an environment variable, nor change where {names} is used",
    "ask whoever looks after the relay to make this change in the config file",
)
NOT_A_NUMBER = P("“{what}” is not a number", "type one")
NOT_A_CHOICE = P("“{what}” is not one of its choices", "choose one from the list")

NO_ROWS = P("there are no rows to add", "copy two columns from a spreadsheet, and paste them here")
BAD_ROW = P(
    "row {number} ({row}) does not have exactly two cells",
    "copy only two columns: the word as it is heard, and the word that is meant",
)
OVERLONG_ROW = P("row {number} has a cell of over {most} characters", "shorten it")
ROWS_DISAGREE = P("rows {first} and {second} give different words for “{word}”", "keep one of them")
TWO_MARKS = P("“{word}” is given to two marks", "keep it under one of them")
