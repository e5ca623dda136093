"""The papers' recipes and studies at reduced size. docs/papers.md sets each beside the paper's claim.

python -m benchmarks.papers [STUDY...] [--seeds 1] [--no-test]

If stopped, the same command resumes. After a change of code, delete the checkpoints.
"""

import argparse
from pathlib import Path

from benchmarks.common import ROOT
from benchmarks.papers import setnet, tdcss

STUDIES = {
    "recipe": setnet.recipe,
    "frozen": setnet.frozen,
    "sweeps": setnet.sweeps,
    "curve": tdcss.curve,
    "information": tdcss.information,
    "ablations": tdcss.ablations,
    "few": tdcss.few_images,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", choices=list(STUDIES), metavar="STUDY", help=", ".join(STUDIES))
parser.add_argument("--seeds", type=int, default=1, help="of the sweeps and ablations")
parser.add_argument(
    "--width", type=float, default=0.5, help="of TDCSS's layers in the curves; 1 is the paper's"
)
parser.add_argument("--no-test", dest="test", action="store_false")
parser.add_argument("--checkpoints", type=Path, default=ROOT / "saved_models" / ".papers")
options = parser.parse_args()
for study in options.studies or STUDIES:
    STUDIES[study](options)
