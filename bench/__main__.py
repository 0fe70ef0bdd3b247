import argparse
from importlib import import_module

PARTS = "lag", "synapse", "encryption", "changes", "page", "scale"

parser = argparse.ArgumentParser(prog="python -m bench", description="Measures the relay.")
parser.add_argument("part", nargs="?", choices=PARTS, help="default: all of them")
parser.add_argument("--seed", type=int, default=7, help="of the speech in the lag part")
arguments = parser.parse_args()

for part in [arguments.part] if arguments.part else PARTS:
    module = import_module(f"bench.{part}")
    if part == "lag":
        module.main(arguments.seed)
    else:
        module.main()
