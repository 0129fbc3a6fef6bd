"""The channel to the daemon, and the retries over it."""

import ipaddress
import os
import queue
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Refused, Unreachable, UsageError

T = TypeVar("T")

_SERVICE = "/arbiter.v1.ArbiterService/"
_FINAL_CODES = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
)
_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
)


@dataclass(frozen=True, kw_only=True)
class TLS:
    """Paths of PEM files. With no `ca`, gRPC's default roots are trusted."""

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    server_name: str | None = None


class BrokenStream(Exception):
    """A stream ended or fell silent with no status to blame."""


class Stream:
    """One ArbitrateStream call, used as request and response."""

    def __init__(self, method: Any, metadata: object) -> None:
        self._requests: queue.SimpleQueue[pb.ArbitrateStreamRequest | None] = queue.SimpleQueue()
        self._responses: queue.SimpleQueue[pb.ArbitrateStreamResponse | Exception] = queue.SimpleQueue()
        self._call = method(iter(self._requests.get, None), metadata=metadata)
        threading.Thread(target=self._read, name="arbiterd-stream", daemon=True).start()

    def exchange(self, request: pb.ArbitrateStreamRequest, timeout: float) -> pb.ArbitrateStreamResponse:
        self._requests.put(request)
        try:
            response = self._responses.get(timeout=timeout)
        except queue.Empty:
            raise BrokenStream("no answer") from None
        if isinstance(response, Exception):
            raise response
        return response

    def close(self) -> None:
        self._requests.put(None)

    def abort(self) -> None:
        self._call.cancel()
        self.close()

    def _read(self) -> None:
        try:
            for response in self._call:
                self._responses.put(response)
            self._responses.put(BrokenStream("the stream ended"))
        except grpc.RpcError as error:
            self._responses.put(error)
        self.close()


class Connection:
    def __init__(
        self, address: str, tls: TLS | None, token: str | Callable[[], str] | None, timeout: float
    ) -> None:
        if address.startswith(("http://", "https://")):
            raise UsageError(f"address is {address!r}, and must be host:port or unix:PATH")
        if token is not None and tls is None and not _is_local(address):
            raise UsageError(f"the token would travel to {address} in plain text: set tls")
        self._address, self._token, self._timeout = address, token, timeout
        self._channel = _channel(address, tls)
        self._arbitrate = self._channel.unary_unary(
            _SERVICE + "Arbitrate", pb.ArbitrateRequest.SerializeToString, pb.ArbitrateResponse.FromString
        )
        self._arbitrate_stream = self._channel.stream_stream(
            _SERVICE + "ArbitrateStream",
            pb.ArbitrateStreamRequest.SerializeToString,
            pb.ArbitrateStreamResponse.FromString,
        )
        self._closed = False

    def arbitrate(self, request: pb.ArbitrateRequest) -> pb.Decision:
        response: pb.ArbitrateResponse = self.persist(
            lambda timeout: self._arbitrate(request, timeout=timeout, metadata=self._metadata())
        )
        return response.decision

    def open_stream(self) -> Stream:
        return Stream(self._arbitrate_stream, self._metadata())

    def persist(self, attempt: Callable[[float], T]) -> T:
        """Calls `attempt` with a time limit until it works, is refused, or the timeout has passed."""
        deadline = time.monotonic() + self._timeout
        pause = 0.02
        while not self._closed:
            try:
                # Half the time, so that one silent daemon leaves some for another.
                return attempt(min(self._timeout / 2, max(deadline - time.monotonic(), 0.1)))
            except BrokenStream as error:
                cause = str(error)
            except grpc.RpcError as error:
                cause = f"{error.code().name}: {error.details()}"
                if error.code() in _FINAL_CODES:
                    raise Refused(f"arbiterd at {self._address} answered {cause}") from None
            if time.monotonic() + pause > deadline:
                raise Unreachable(
                    f"no answer from arbiterd at {self._address} in {self._timeout:g} s: {cause}"
                )
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, 1)
        raise UsageError("the Arbiter is closed")

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def _metadata(self) -> list[tuple[str, str]]:
        if self._token is None:
            return []
        token = (self._token() if callable(self._token) else self._token).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise UsageError("token must be one line of printable ASCII")
        return [("authorization", f"Bearer {token}")]


def _channel(address: str, tls: TLS | None) -> Any:
    if tls is None:
        return grpc.insecure_channel(address, _OPTIONS)
    if (tls.cert is None) != (tls.key is None):
        raise UsageError("tls.cert and tls.key must be set together")
    credentials = grpc.ssl_channel_credentials(
        _pem("ca", tls.ca), _pem("key", tls.key), _pem("cert", tls.cert)
    )
    name = [("grpc.ssl_target_name_override", tls.server_name)] if tls.server_name else []
    return grpc.secure_channel(address, credentials, [*_OPTIONS, *name])


def _pem(option: str, path: str | os.PathLike[str] | None) -> bytes | None:
    if path is None:
        return None
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "-----BEGIN " not in text:
        raise UsageError(f"tls.{option}: {path} is not a PEM file in UTF-8")
    return text.encode()


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or address.startswith("unix:")
