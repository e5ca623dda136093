"""Start the explorer: `python apps/explorer.py MODEL [--port N]` is `zslkeras app MODEL [--port N]`."""

import sys

from zslkeras.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "app")
    main()
