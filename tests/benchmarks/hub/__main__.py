"""Times photographs to labels, and texts to vectors, beside other ways to get them.

docs/hub-performance.md describes the method.
"""

import argparse
from pathlib import Path

import caller
import photographs
import texts

parser = argparse.ArgumentParser("./dev bench hub", description=__doc__)
parts = {
    "preparing": photographs.preparing,
    "photographs": photographs.serving,
    "texts": texts.serving,
    "caller": caller.compare,
}
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all"
)
parser.add_argument("--turns", type=int, default=5, help="that each contestant takes")
parser.add_argument(
    "--infinity", type=Path, metavar="PROGRAM", help="infinity_emb, to time it too"
)
args = parser.parse_args()
if not set(args.parts) <= set(parts) or args.turns < 1:
    parser.error(f"a part is one of {', '.join(parts)}, and --turns is at least 1")
for name in args.parts or parts:
    print(parts[name](args), flush=True)
