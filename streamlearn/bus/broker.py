"""Where the broker is, and how to be let in. The password appears in no text."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from streamlearn.errors import SettingsError
from streamlearn.settings import Settings

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    path: str = field(repr=False)  # of a WebSocket; its query may hold a token
    protocol: str
    username: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @classmethod
    def from_settings(cls, settings: Settings) -> "Broker":
        try:
            url = urlsplit(settings.broker if "://" in settings.broker else f"mqtt://{settings.broker}")
            port, host = url.port or _PORTS[url.scheme], url.hostname
            stray = (
                url.fragment
                or "@" in url.path + url.query
                or (url.path.strip("/") and "ws" not in url.scheme)
            )
            if not host or url.scheme not in _PORTS or stray:
                raise ValueError
            host.encode("idna")
        except (ValueError, KeyError):
            schemes = "mqtt://, mqtts://, ws:// or wss://"
            raise SettingsError(f"the broker is not a URL of the form HOST:PORT after {schemes}") from None
        username = settings.username or (unquote(url.username) if url.username else None)
        password = _password(settings) or (unquote(url.password) if url.password else None)
        if password and not username:
            raise SettingsError("a password is set but no username; add --username")
        secure = url.scheme in ("mqtts", "wss")
        if not secure and (settings.ca_file or settings.cert_file):
            raise SettingsError("certificates are set but the broker's URL is plain; use mqtts:// or wss://")
        path = (url.path or "/mqtt") + (f"?{url.query}" if url.query else "")
        tls = _tls(settings) if secure else None
        return cls(url.scheme, host, port, path, settings.protocol, username, password, tls)


def _password(settings: Settings) -> str | None:
    if os.environ.get("STREAMLEARN_PASSWORD") or not settings.password_file:
        return os.environ.get("STREAMLEARN_PASSWORD")
    try:
        return Path(settings.password_file).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
        raise SettingsError(f"cannot read the password file {settings.password_file}: {cause}") from None


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        files = ", ".join(filter(None, (settings.ca_file, settings.cert_file, settings.key_file)))
        raise SettingsError(f"cannot load the TLS files ({files}): {error.strerror or error}") from None
    return context
