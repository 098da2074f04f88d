#!/usr/bin/env python
"""Django's command line, on the same data folder as `clippyops`."""

import sys

from clippyops.cli import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]], prog_name="manage.py")
