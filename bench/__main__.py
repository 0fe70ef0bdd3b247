import argparse
from importlib import import_module

PARTS = "lag", "synapse", "encryption", "changes", "page", "scale", "cases"

parser = argparse.ArgumentParser(prog="python -m bench", description="Measures the relay.")
parser.add_argument("part", nargs="?", choices=PARTS, help="default: all of them")
parser.add_argument("--seed", type=int, default=7, help="of the speech in the lag part")
parser.add_argument("--meetings", type=int, default=400, help="in the scale part; a multiple of 40")
parser.add_argument("--rounds", type=int, default=4, help="in the scale part")
parser.add_argument("--seconds", type=float, default=15, help="measured in each of a round's turns")
arguments = parser.parse_args()

for part in [arguments.part] if arguments.part else PARTS:
    module = import_module(f"bench.{part}")
    if part == "lag":
        module.main(arguments.seed)
    elif part == "scale":
        module.main(arguments.meetings, arguments.rounds, arguments.seconds)
    else:
        module.main()
