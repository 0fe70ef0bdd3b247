"""Problems that a person has to mend. Those of a single form or key are defined beside its code."""

from mojiokoshi_relay.util.errors import Problem as P
from mojiokoshi_relay.util.translation import Text

UPGRADE = Text("upgrade mojiokoshi-relay")
REPORT_BUG: str = Text("report this as a bug")
CHECK_CONNECTION = Text("check its address and this computer's connection, then try again")
_LINK_AGAIN = Text("run /link again in Discord, and join with the new link")
_LINKS = Text("`--links` asks the service for its copy")

# Secrets and the network
NO_SECRET = P("no secret is set in {place}", "put it there, then start the relay again")
EMPTY_SECRET_FILE = P("no secret is set in {place}", "put it there")
STRAY_QUOTE = P(
    "the secret in {place} has a stray quote at one end",
    "remove the quotes and anything after them, or put the whole secret in quotes",
)
ODD_SECRET = P(
    "the secret in {place} holds a line break or a full-width character",
    "copy it again, with nothing else around it",
)
SECRET_UNREADABLE = P(
    "cannot read the secret file {file} ({why})",
    "create it, readable by the user who runs the relay",
)
SECRET_NOT_UTF8 = P("the secret file {file} is not UTF-8", "save it as UTF-8")
BAD_PROXY = P(
    "the proxy settings cannot be used",
    "write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port or "
    "http://user:password@host:port (in ASCII, with %23 for a # and %25 for a %), then "
    "start the relay again",
)
PORT_IN_USE = P(
    "cannot listen on {place} ({why})", "stop what is using that port, or change `listen`"
)
BAD_ADDRESS = P(
    "cannot listen on {place} ({why})",
    "give `listen` an address of this computer, and a port above 1023",
)
BAD_HOST = P("cannot listen on {place}", "correct the host's name")

# The service
NO_KEY = P("it has no api_key", "add one, or use `moji-relay join`")
KEY_REFUSED = P(
    "the API key was refused ({why})",
    "have the Discord server's admin issue a key{needs} at "
    "/app/guilds/<guildId>/keys on the service, and set it as api_key",
)
BAD_WEBHOOK_SECRET = P(
    "webhook_secret is not a webhook secret",
    "copy all of it, from whsec_ on, from the service's dashboard",
)
UNREADABLE_MESSAGES = P(
    "the service's messages do not fit our models ({faults})",
    "upgrade mojiokoshi-relay, or report this line as a bug",
)
SOCKET_STOPPED = P("the socket said {code}", "{fix}")
SESSION_ENDED = P("that session has already ended", "run /link again during a transcription")
LINK_EXPIRED = P("the link has expired or is not valid", _LINK_AGAIN)
LINK_SUPERSEDED = P("the service closed this connection for a newer one", _LINK_AGAIN)
QUOTA_SPENT = P("the service's daily limit is reached", "join again after 00:00 UTC")
UNKNOWN_STOP = P("the service said {code}", UPGRADE)
HOURS_SPENT = P("max_hours_per_day is used up", "raise it, or join again tomorrow")
NO_TRANSCRIPT = P(
    "the service has no transcript of that session",
    "check the id with `moji-relay sessions`; a Discord server may also store none",
)

# Destinations
BROKEN_ADAPTER = P(
    'the adapter "{name}" {failure}',
    "upgrade or reinstall its package, or tell its author; then start the relay again",
)
BAD_REPLY = P(
    "the adapter {fault}",
    "report this to the adapter's author, and start the relay again once it is mended",
)
ALL_REFUSED = P(
    "the platform refuses even a message without words ({why})",
    "ask the channel's moderators, or its server's admin, to let the relay post",
)
EXTRA_OFF = {
    "commands": P("posting works, but commands are off: {why}", "{fix}"),
    "files": P("posting works, but attaching the transcript is off: {why}", "{fix}"),
    "search": P("posting works, but searching the channel is off: {why}", "{fix}"),
}

# The store and other files
NO_ROOM = P(
    "there is no space left for {subject} ({why})",
    "free some space on that disk, or raise this user's quota",
)
CONFIGS_DIFFER = P(
    "the relays on this store have different configs",
    "give each the same file and secrets, and run `moji-relay reload`",
)
SOURCE_UNHELD = P(
    "no running relay holds it",
    "if that lasts, see that every relay has the same config, and run `moji-relay reload`",
)
STORE_IN_USE = P(
    "another moji-relay is already running on {store}",
    "stop that one first, or give this one a `store` of its own",
)
STORE_UNUSABLE = P(
    "cannot use {store} ({why})",
    "check that `store` names this relay's own database, and that this user may write to it",
)
STORE_DAMAGED = P(
    "cannot use {store} ({why})",
    "restore a backup, or move the file away to start with an empty store",
)
STORE_NOT_CREATED = P(
    "cannot create the store {file} ({why})",
    "set `store` to a file in a folder that you can write to",
)
STORE_READ_ONLY = P(
    "cannot write to {file}",
    "run as the user who owns it, or set `store` to a file in a folder that you can write to",
)
STORE_REFUSES = P("the store refused a statement ({why})", "check the database user's rights")
RESTORED = P(
    "the store was restored from a backup, so held lines may have been paused or posted already",
    "see them with `moji-relay held`, and repeat any erasure that was made since the backup",
)
RESTORE_WARNING = Text(
    "The store was restored from a backup. Held lines may have been paused, or posted already. "
    "Repeat any erasure that was made since the backup."
)
STORE_BUSY = P(
    "cannot use {store} ({why})",
    "wait a moment and try again; if that lasts, close any other program that has it open",
)
STORE_NEWER = P("the store was written by a newer version", UPGRADE)
OLD_SQLITE = P(
    "this Python has SQLite {version}, and the store needs 3.35 or later",
    "install the relay with `uv tool install --managed-python`, or use PostgreSQL",
)
NOT_UTF8 = P("the database is not in UTF-8", "create one with ENCODING 'UTF8'")
BAD_STORE_URL = P(
    "`store` is not a valid PostgreSQL address",
    "write postgresql://user:password@host/database, with %40 for an @ in the password, or pairs "
    "like host=db dbname=relay",
)
NO_DRIVER = P("the PostgreSQL driver is not installed", "install mojiokoshi-relay[postgres]")
CONFIG_EXISTS = P("{file} exists already", "edit it, or name a new file with --config")
CONFIG_READ_ONLY = P("cannot write {file}", "run this in a folder that you can write to")
CONFIG_NOT_SAVED = P(
    "cannot write {file} or its secrets ({why})",
    "run `moji-relay init` in a folder that you can write to",
)
CONFIG_LOCKED = P(
    "the config is read-only, so nothing can be changed here",
    "ask whoever looks after the relay to change it",
)
CONFIG_CHANGED = P(
    "the config was changed elsewhere after this screen was opened, so nothing was saved",
    "copy what you typed, load this screen again, and make the change once more",
)
CONFIG_NOT_CHANGED = P(
    "cannot save {file} or its secrets ({why})",
    "close any program that has it open, and check that its folder can be written to",
)
CONFIG_TOO_LARGE = P("the config would be over {most:,} characters", "remove some entries first")
CONFIG_LAYOUT = P("this change does not fit the way {file} is written", "make it in that file")
OUTPUT_IS_OURS = P("{file} is the relay's own file", "name another with --output")
OUTPUT_NO_ROOM = P(
    "cannot write {file} ({why})", "free some space on that disk, or name a file on another"
)
OUTPUT_NOT_SAVED = P(
    "cannot write {file} ({why})",
    "name a file in a folder that exists and may be written to, and close any program that has "
    "it open",
)

# What was asked for
NO_DESTINATION = P("no destination is named {name}", "{hint}")
NAME_OR_ALL = P("say which destination", "give its name, --session ID or --all")
NOTHING_TO_PAUSE = P("that meeting has ended, so there is nothing to pause")
POST_OR_DISCARD = P("held speech cannot be both posted and discarded", "give one of the two")
MIXED_SOURCES = P("these destinations have different sources", "name those of one with --to")
RUN_NEEDS_KEY = P(
    "`run` finds sessions with an API key: add [sources.NAME] with an api_key, "
    "or use `moji-relay join`, which needs none"
)
NEEDS_KEY = P("{what} needs a source with an api_key")
LINKS_HOLD_ALL = P("the service's links hold everything", "use either --links or --as")
WHICH_SESSION = P("name a session", "`moji-relay sessions` lists them")
EXPIRED = P("that session is past retention_days, and has been erased", _LINKS)
NOTHING_STORED = P("no session is stored", _LINKS)
NOT_STORED = P("no session {id} is stored", "check the id; `--links` asks the service for its copy")
IS_A_TITLE = P("{title} is a title", "give one of these ids:{listed}")
NOT_SENT_THERE = P(
    "that meeting did not go to {name}", "name another meeting, or one of its destinations: {names}"
)
WORD_NEEDS_FILE = P("a Word document cannot be shown in a terminal", "add --output minutes.docx")

# A person's changes
NO_MEETING = P("no meeting {id} is stored", "`moji-relay meetings` lists them")
NO_MEETINGS = P("no meeting is stored", "relay one first, or name another config with --config")
MEETING_ERASED = P("that meeting has been erased", "`moji-relay meetings` lists the others")
NO_LINE = P(
    "meeting {session} has no line {id}",
    "`moji-relay lines` lists the ids; name an earlier meeting with --session",
)
LINE_ERASED = P("line {id} has been erased", "`moji-relay lines` lists the others")
NO_SPEAKER = P(
    "no speaker {name} is stored there",
    "give a name as `moji-relay lines` shows it, or an id from `moji-relay export --format json`",
)
SAME_NAME = P("several speakers of meeting {session} are called {name}", "give one id: {ids}")
BLANK_TEXT = P("the text is blank", "give a wording; to take a line out, use `moji-relay erase`")
BLANK_OLD = P("the word to replace is empty", "give the word as it was heard")
BLANK_NEW = P("the new word is blank", 'give a word, or "" to drop the old one')
TOO_LONG = P("{what} has {length:,} characters", "shorten it to {most:,} at most")
NOT_TEXT = P("{what} is not valid text", "set the terminal to UTF-8, and type it again")
TOO_MANY_REPLACEMENTS = P(
    "this meeting has {most:,} replacements already", "undo some, or use the source's glossary"
)
NO_REPLACEMENT = P("this meeting has no replacement of {old}", "it has: {known}")
NO_MARK = P("there is no mark {mark}", "give agenda, decision, action or none")
TOO_FAR_BACK = P("a pause cannot go back {minutes:g} minutes", "give over 0, and {most:,} at most")
TEXT_OR_UNDO = P("say what it is to become", "give either {what} or --undo")
WHAT_TO_ERASE = P(
    "say what to erase",
    "give one of --line, --speaker and --meeting; --all-sessions goes with --speaker, and without "
    "--session",
)

# Reloading
NO_RELAY_TO_RELOAD = P(
    "no relay is running on this config's store",
    "start one with `moji-relay run` or `moji-relay open`; if you have changed `store`, which "
    "needs a restart, stop the old relay first",
)
TAKES_NO_RELOAD = P(
    "the store is held by `moji-relay join` or another command, which cannot reload",
    "stop it and start it again, or wait until it ends; the file is read at every start",
)
STOPPED_IN_RELOAD = P(
    "the relay stopped before it had reloaded", "start it again; the file is read at every start"
)
RELOAD_UNANSWERED = P(
    "the relay has not answered in {seconds} seconds, and may yet reload",
    "see `moji-relay status` and the relay's log",
)

# Links that are given to a running relay
NO_SOURCE = P("no source is named {name}", "choose one of those in the settings")
WHICH_SOURCE = P("there are several sources", "choose the one that this meeting belongs to")
OTHER_SOURCE = P(
    "a meeting goes only to the destinations of its own source", "choose those of one source"
)
NO_RELAY_FOR_LINK = P("no relay is running", "start one with `moji-relay open`, and try again")
LINK_NOT_TAKEN = P(
    "no relay took the link in time, so it was withdrawn",
    "try again; if `moji-relay join` is running, stop that first",
)
NOT_LOADED = P("the running relay does not know {name}", "reload the config, and try again")
LINK_UNREACHABLE = P(
    "the link's address cannot be reached ({why})",
    "check that the whole link was copied and that this computer is online, then try again",
)
NO_FREE_SLOT = P(
    "this source is relaying as many meetings as max_concurrent_sessions allows ({most})",
    "stop one of them, or raise it",
)
OTHER_DESTINATIONS = P(
    "that meeting is recorded already, and cannot be given another destination (its own: {names})",
    "leave out the others; its minutes can be sent to them afterwards",
)
MEETING_STOPPED = P(
    "that meeting was stopped for good, so nothing more of it is recorded",
    "to record again, start a new transcription in Discord, and use its link",
)
LINK_TO_ERASED = P(
    "that meeting has been erased",
    "to record again, start a new transcription in Discord, and use its link",
)
TOO_MANY_SAMPLES = P("{most} sample meetings are playing already", "wait a minute, and try again")
