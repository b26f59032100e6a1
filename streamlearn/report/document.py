"""The HTML shell of both pages. Everything is inline, and the policy lets nothing else load or run."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from typing import Literal

import msgspec

_SHARED_SCRIPTS = (
    "dom figures axes timeline chart marks totals rounds weights steps details experts stream streams"
)
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath d='M1 13l5-6 3 3 6-7' fill='none' stroke='%233b76d6' stroke-width='2.5'/%3E%3C/svg%3E"
)


def script_json(value: object) -> bytes:
    """JSON that cannot close the element that holds it."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c")


def document(page: Literal["report", "live"], title: str, without_script: str, data: bytes = b"{}") -> bytes:
    """`data` comes from `script_json`."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS.split(), page))
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + "; connect-src 'self'" * (page == "live")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<link rel="icon" href="{_ICON}">
<style>{style}</style>
</head>
<body>
<noscript><p>{escape(without_script)}</p><p>The charts need JavaScript.</p></noscript>
<div id="page"></div>
<script id="data" type="application/json">{data.decode()}</script>
<script type="module">{script}</script>
</body>
</html>
""".encode()


def _asset(name: str) -> str:
    return files("streamlearn.report").joinpath("assets", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
