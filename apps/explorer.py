"""Start the workbench: `python apps/explorer.py [MODEL] [--photos DIR]` is `zslkeras app` with the same."""

import sys

from zslkeras.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "app")
    main()
