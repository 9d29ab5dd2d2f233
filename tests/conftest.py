"""Mostly real JupyterLab in Chromium, started as a learner starts it, for the tests marked `browser`.

    def test_a_sum(jupyter):
        notebook = jupyter.open(jupyter.write("1 + 1"))
        notebook.run_all()
        notebook.expect(notebook.output("1 + 1")).to_contain_text("2")

A module's tests share a server and a browser. Each test has its own pages and kernels.
"""

import gc
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request

import nbformat
import psutil
import pytest

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 120  # seconds, for any one thing to happen on a loaded machine
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"

gc.set_threshold(10_000)  # PyTorch and the tests' own tree are a million objects, which are no garbage


def pytest_collection_finish():
    gc.freeze()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


class Server:
    """`folder` is the learner's copy of the course."""

    def __init__(self, home):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.folder, self.token = home / "mön course", secrets.token_hex()
        self.address = f"http://127.0.0.1:{self.port}"
        options = ["--no-browser", "--ip=127.0.0.1", f"--port={self.port}", "--expose-app-in-browser"]
        options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
        options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
        options += ["--ServerApp.port_retries=0"]
        own = {"JUPYTER_TOKEN": self.token, "JUPYTER_CONFIG_DIR": str(home), "JUPYTER_RUNTIME_DIR": str(home)}
        command = [sys.executable, "-m", "rlcourse", "start", str(self.folder), *options]
        self.process = subprocess.Popen(command, env=os.environ | own)

    def is_listening(self):
        assert self.process.poll() is None, "JupyterLab has ended"
        with socket.socket() as knock:
            return knock.connect_ex(("127.0.0.1", self.port)) == 0

    def ask(self, method, route):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.address}/api/{route}", headers=headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as reply:
            return json.loads(reply.read() or "null")

    def shut_down_kernels(self):
        for session in self.ask("GET", "sessions"):
            self.ask("DELETE", f"sessions/{session['id']}")

    def descendants(self):
        """The kernels, and whatever they have started."""
        return psutil.Process(self.process.pid).children(recursive=True)


class Notebook:
    """A notebook that is open in `page`, a Playwright page. `expect` is Playwright's."""

    def __init__(self, page, path, expect):
        self.page, self.path, self.expect = page, path, expect

    def command(self, name, **arguments):
        """Start a JupyterLab command, such as "notebook:interrupt-kernel", and don't wait for it."""
        self.page.evaluate("([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments])

    def wait_for_kernel(self, status="idle"):
        self.page.wait_for_function(f"{KERNEL}?.status === '{status}'")

    def cell(self, text):
        """The code cell that holds `text`."""
        return self.page.locator(".jp-CodeCell", has=self.page.locator(".jp-InputArea", has_text=text))

    def output(self, text):
        return self.cell(text).locator(".jp-OutputArea")

    def run_all(self):
        self.command("notebook:run-all-cells")

    def run(self, text):
        """Press Shift+Enter in the cell that holds `text`."""
        self.cell(text).locator(".cm-content").press("Shift+Enter")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def close(self):
        """Close the notebook's tab, which leaves its kernel running. What is not saved is lost."""
        self.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        self.expect(self.page.locator(".jp-Notebook")).to_have_count(0)

    def reopen(self):
        self.command("docmanager:open", path=self.path)
        self.page.wait_for_function(f"{KERNEL}?.connectionStatus === 'connected'")


class Jupyter:
    def __init__(self, server, context, expect):
        self.server, self.context, self.expect = server, context, expect
        self.wait_until = wait_until

    def write(self, *cells):
        """A new notebook beside the lessons -> its path. A cell is code, or one that nbformat made."""
        path = f"notebooks/test_{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.server.folder / path)
        return path

    def open(self, path, height=3000):
        """Open a notebook of the learner's copy in a new page. JupyterLab draws only the cells in view."""
        page = self.context.new_page()
        page.set_viewport_size({"width": 1300, "height": height})
        workspace = f"{self.server.address}/lab/workspaces/{secrets.token_hex(4)}"
        page.goto(f"{workspace}/tree/{path}?token={self.server.token}")
        notebook = Notebook(page, path, self.expect)
        notebook.wait_for_kernel()
        return notebook


@pytest.fixture
def other_tests_unimported(request, monkeypatch):
    """A sweep sends its workers whole packages, so each would import all that any test does."""
    for name, module in list(sys.modules.items()):
        if name.startswith("tests.") and module is not request.module and not hasattr(module, "__path__"):
            monkeypatch.delitem(sys.modules, name)


@pytest.fixture(scope="module")
def chromium():
    if not BROWSER:
        pytest.skip("needs chromium or google-chrome on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture(scope="module")
def jupyter_server(chromium, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("jupyter"))
    with server.process:
        try:
            wait_until(server.is_listening)
            yield server
        finally:
            server.process.terminate()


@pytest.fixture
def jupyter(chromium, jupyter_server):
    from playwright.sync_api import expect

    with chromium.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield Jupyter(jupyter_server, context, expect)
    jupyter_server.shut_down_kernels()
