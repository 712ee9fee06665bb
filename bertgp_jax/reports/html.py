"""Self-contained HTML pages. Only `Html` is markup; every other string is escaped as text."""

import json
from collections.abc import Iterable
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
