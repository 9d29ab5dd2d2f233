"""Re-execute lessons and clean their outputs for committing: python tools/notebooks.py [NOTEBOOK...]"""

import argparse
import base64
import io
import re
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

from rlcourse.checks.cells import METADATA
from rlcourse.explore import stand_in
from rlcourse.explore.explorer import WIDGET_VIEW

LESSONS = Path(__file__).resolve().parents[1] / "notebooks"


def shrink_png(encoded: str) -> str:
    """The same picture with a palette of colours, which takes about a third of the space."""
    image = Image.open(io.BytesIO(base64.b64decode(encoded)))
    if image.mode == "P" or image.format != "PNG":
        return encoded
    paper = Image.new("RGBA", image.size, "white")
    flat = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    buffer = io.BytesIO()
    flat.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        buffer, "PNG", optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()


def clean_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join up printed text, keep a progress bar's last state, and leave only what shows without a kernel."""
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.output_type == "stream" and kept and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
            continue
        if output.get("metadata", {}).get(stand_in.MARK):  # the explorer's own picture comes just before it
            continue
        data = output.get("data", {})
        if data.pop(WIDGET_VIEW, None):
            if "image/png" not in data:
                continue
            data["text/plain"] = "An explorer: run this cell to use its controls."
        if "image/png" in data:
            data["image/png"] = shrink_png(data["image/png"])
        output.pop("transient", None)
        kept.append(output)
    for output in kept:
        if output.output_type == "stream":
            output.text = re.sub(r"[^\n]*\r(?!\n)", "", output.text)
    return kept


def clean(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict(METADATA)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code_cells, start=1):
        cell.metadata = nbformat.from_dict(
            {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        )
        cell.outputs = clean_outputs(cell.outputs)
        cell.execution_count = count
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = count
    return notebook


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: all of notebooks/")
    # The index is saved without its output, which is about the reader's own work.
    every = sorted(path for path in LESSONS.glob("*.ipynb") if path.stem != "index")
    for path in parser.parse_args().notebooks or every:
        notebook = nbformat.read(path, as_version=4)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as empty:  # so that no checkpoint of an earlier run is found
            NotebookClient(notebook, timeout=900, resources={"metadata": {"path": empty}}).execute()
        nbformat.write(clean(notebook), path)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s, {path.stat().st_size // 1024} KB")


if __name__ == "__main__":
    main()
