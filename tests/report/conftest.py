"""Reads a report as a browser would, so that tests see its text and not its markup."""

from html.parser import HTMLParser

import pytest
from matplotlib.text import Text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.figures, self.rows = set(), [], [], []
        self.feed(path.read_text("utf-8"))
        self.text = "\n".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.figures.append(dict(attributes)["alt"])
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.pieces.append(data)
            if self.lasttag in ("td", "th"):
                self.rows[-1].append(data)


@pytest.fixture(scope="session")
def read_page():
    return Page


@pytest.fixture(scope="session")
def texts():
    def of(figure):
        figure.draw_without_rendering()
        return {it.get_text() for it in figure.findobj(Text) if it.get_visible()}

    return of
