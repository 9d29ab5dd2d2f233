"""Anchors, and the check that a built site leads nowhere broken and loads nothing from elsewhere."""

import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


def slug(heading: str) -> str:
    """Jupyter and GitHub name a heading differently, but by the same letters and digits."""
    return re.sub(r"\W", "", unquote(heading)).lower()


def with_slugs(markdown: str) -> str:
    return re.sub(r"(\]\((?!http)[^)\s#]*#)([^)\s]+)", lambda link: link[1] + slug(link[2]), markdown)


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []  # that a reader may follow
        self.loads: list[str] = []  # that the browser fetches by itself
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        for name, value in attributes:
            if value and name == "id":
                self.ids.add(value)
            elif value and name in ("href", "src"):
                (self.links if tag == "a" else self.loads).append(value)


def faults(site: Path) -> list[str]:
    site = site.resolve()
    pages = {path: Page(path) for path in sorted(site.rglob("*.html")) if "_static" not in path.parts}
    found = []
    for path, page in pages.items():
        name = path.relative_to(site).as_posix()
        found += [f"{name} loads {url} from another host" for url in page.loads if urlsplit(url).netloc]
        for url in dict.fromkeys([*page.links, *page.loads]):
            scheme, host, file, _, anchor = urlsplit(url)
            if scheme or host:
                continue
            target = (path.parent / unquote(file)).resolve() if file else path
            if not (target.is_file() and target.is_relative_to(site)):
                found.append(f"{name} links to {url}, which is missing")
            elif anchor and target in pages and unquote(anchor) not in pages[target].ids:
                found.append(f"{name} links to {url}, which has no such anchor")
    return found
