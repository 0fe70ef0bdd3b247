"""Put on the relay's path by the benchmark. On SIGUSR1 it logs how many blocks Python holds."""

import signal
import sys

signal.signal(
    signal.SIGUSR1, lambda *_: print(f"blocks={sys.getallocatedblocks()}", file=sys.stderr)
)
