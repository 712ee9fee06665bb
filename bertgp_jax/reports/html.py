"""Self-contained HTML pages. Only `Html` is markup; every other string is escaped as text."""

import base64
import json
from collections.abc import Collection, Iterable, Sequence
from html import escape
from importlib import resources
from typing import Any


class Html(str):
    """Markup that is safe to put in a page."""

    def __add__(self, other: str) -> "Html":
        return join([self, other])


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def element(tag: str, *content: str, **attributes: object) -> Html:
    """`<tag>content</tag>`. Write `class_` for `class`, and `_` for `-`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for name, value in attributes.items()
    )
    return Html(f"<{tag}{written}>{join(content)}</{tag}>")


def asset(name: str) -> Html:
    return Html((resources.files(__package__) / "assets" / name).read_text("utf-8"))


def script(name: str) -> Html:
    return element("script", asset(name))


def data(name: str, content: Any) -> Html:
    """JSON for a script to read. No text in it can end its element."""
    text = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return element("script", Html(text), type="application/json", id=name)


def page(title: str, body: Html) -> str:
    head = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head += element("title", title) + element("style", asset("page.css"))
    whole = element("html", element("head", head), element("body", body), lang="en")
    return f"<!doctype html>\n{whole}\n"


def table(rows: Sequence[Sequence[str]], marked: Collection[int] = (), left: int = 1) -> Html:
    """The first row is the header, and the first `left` columns hold words, not numbers.

    `marked` numbers the rows to stress, from 0 below the header.
    """

    def cells(tag: str, row: Sequence[str]) -> Html:
        return join(element(tag, c, class_="words" * (i < left)) for i, c in enumerate(row))

    body = [
        element("tr", cells("td", row), class_="marked" * (i in marked))
        for i, row in enumerate(rows[1:])
    ]
    whole = element("table", element("tr", cells("th", rows[0])), *body)
    return element("div", whole, class_="scrolls")


def image(png: bytes, description: str) -> Html:
    source = base64.b64encode(png).decode()
    return Html(f'<img alt="{escape(description)}" src="data:image/png;base64,{source}">')
