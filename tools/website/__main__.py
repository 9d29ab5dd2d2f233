"""Build the website into site/. A warning, a broken link or a request to another host fails the build."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tools.website.building import build
from tools.website.hosted import repository

SITE = Path(__file__).resolve().parents[2] / "site"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python launch.py site", description=__doc__)
    parser.add_argument(
        "--repository",
        type=repository,
        default=None,
        metavar="URL",
        help="the course's public address on GitHub, for the clone command and the Colab notebooks",
    )
    address = parser.parse_args().repository or ""
    with tempfile.TemporaryDirectory() as scratch:  # so that a failed build leaves the last one whole
        if faults := build(built := Path(scratch, "site"), address):
            sys.exit("\n".join(faults))
        shutil.rmtree(SITE, ignore_errors=True)
        shutil.copytree(built, SITE)
    print(f"Open {SITE / 'index.html'}")


if __name__ == "__main__":
    main()
