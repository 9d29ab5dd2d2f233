"""From the repository to a folder of HTML."""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from tools.website import conf, frames, hosted, links, pages

HERE = Path(__file__).parent
MATHJAX = "sphinx-mathjax-offline"  # as an extension it would copy 24 MB, and we need one file of that


def build(site: Path, address: str = "") -> list[str]:
    """Write the site into a new folder -> its faults. `address` is the repository's, if it has one."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        explorers = {name: frames.record(name, site / "frames" / name) for name in frames.STOPS}
        pages.write_all(source, explorers, address)
        if not run_sphinx(source, site):
            return ["Sphinx found the faults above."]
    mathjax = metadata.distribution(MATHJAX).locate_file(f"{MATHJAX}/static/mathjax/{conf.mathjax_path}")
    shutil.copy(str(mathjax), site / "_static")
    (site / ".nojekyll").touch()  # or GitHub Pages would drop the folders that start with an underscore
    if address:
        hosted.write_all(site / "colab", address)
    return links.faults(site)


def run_sphinx(source: Path, site: Path) -> bool:
    options = ["--fail-on-warning", "--quiet", "--conf-dir", HERE, "--doctree-dir", source.with_name("trees")]
    return subprocess.call([sys.executable, "-m", "sphinx", *map(str, [*options, source, site])]) == 0
