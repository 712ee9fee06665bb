"""Fills the package's Jinja templates. In an HTML page, every value is escaped as text."""

import base64
import functools
from pathlib import Path
from typing import Any


def render(template: str, **values: Any) -> str:
    """Renders a template, given by its path in the package, as `reports/templates/page.html`."""
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> Any:
    import jinja2  # most commands write no page

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters |= {"format_as": format, "repr": repr}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
