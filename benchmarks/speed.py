"""Every timing of docs/speed.md in one run, each part in a process of its own.

python -m benchmarks.speed --peer-python PATH
"""

import argparse
import subprocess
import sys

from benchmarks.common import ROOT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    peer = ["--peer-python", parser.parse_args().peer_python]
    for module, arguments in {"feature_speed": peer, "training_speed": peer, "commands": []}.items():
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
