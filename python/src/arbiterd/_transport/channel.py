"""The gRPC channel to the daemon: where it leads, how it is secured, and which process it belongs to."""

import ipaddress
import os
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from arbiterd._errors import UsageError

_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # The pool that channels share by default would hand a forked child its parent's connections.
    ("grpc.use_local_subchannel_pool", 1),
)


@dataclass(frozen=True, kw_only=True)
class TLS:
    """Paths of PEM files. With no `ca`, gRPC's default roots are trusted."""

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    server_name: str | None = None


class Channels:
    """Opens a channel for each process on its first use there, since none survives a fork."""

    def __init__(self, address: str, tls: TLS | None) -> None:
        self._address = address
        self._credentials = _credentials(tls) if tls else None
        self._options: list[tuple[str, object]] = [*_OPTIONS]
        if is_local(address):
            self._options.append(("grpc.enable_http_proxy", 0))
        if tls and tls.server_name:
            self._options.append(("grpc.ssl_target_name_override", tls.server_name))
        # A parent's channel is kept untouched, because even closing it in the child can hang.
        self._by_process: dict[int, Any] = {}

    def current(self) -> Any:
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(os.getpid(), self._open())

    def close(self) -> None:
        if channel := self._by_process.get(os.getpid()):
            channel.close()

    def _open(self) -> Any:
        if self._credentials is None:
            return grpc.insecure_channel(self._address, self._options)
        return grpc.secure_channel(self._address, self._credentials, self._options)


def is_local(address: str) -> bool:
    """Whether an address, in any of gRPC's spellings, stays on this machine."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    scheme, _, rest = address.partition(":")
    endpoints = rest.removeprefix("///").split(",") if scheme in ("dns", "ipv4", "ipv6") else [address]
    return all(map(_is_local_endpoint, endpoints))


def _is_local_endpoint(endpoint: str) -> bool:
    try:
        host = urllib.parse.urlsplit(f"//{endpoint}").hostname or ""
        if host.removesuffix(".") == "localhost":
            return True
        ip = ipaddress.ip_address(host)
    except ValueError:
        return False
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified


def _credentials(tls: TLS) -> Any:
    if (tls.cert is None) != (tls.key is None):
        raise UsageError("tls.cert and tls.key must be set together")
    return grpc.ssl_channel_credentials(_pem("ca", tls.ca), _pem("key", tls.key), _pem("cert", tls.cert))


def _pem(option: str, path: str | os.PathLike[str] | None) -> bytes | None:
    if path is None:
        return None
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "-----BEGIN " not in text:
        raise UsageError(f"tls.{option}: {path} is not a PEM file in UTF-8")
    return text.encode()
