"""What a reload did, in sentences."""

from mojiokoshi_relay.store.reloads import Reloaded
from mojiokoshi_relay.util.translation import Text, listed


def report(done: Reloaded) -> list[Text]:
    said = [Text("The config is reloaded.")]
    if done.restarted:
        names = listed(done.restarted)
        said.append(Text("Sources restarted, with their destinations: {names}", names=names))
    if done.started:
        said.append(Text("Sources started: {names}", names=listed(done.started)))
    if done.stopped:
        said.append(Text("Sources stopped: {names}", names=listed(done.stopped)))
    if not (done.restarted or done.started or done.stopped):
        said.append(Text("No source or destination had to be restarted."))
    if done.needs_restart:
        keys = listed(done.needs_restart)
        said.append(Text("To take up {keys}, stop the relay and start it again.", keys=keys))
    return said
