"""Calls and streams to the daemon, and their retries."""

import os
import queue
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import grpc

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Refused, Unreachable, UsageError
from arbiterd._transport.channel import TLS, Channels, is_local
from arbiterd._transport.fork import guard
from arbiterd._transport.older import Downgrade, is_older_daemon, upgrade_needed

T = TypeVar("T")

_SERVICE = "/arbiter.v1.ArbiterService/"
_PASSING_CODES = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
)


class BrokenStream(Exception):
    """A stream ended or fell silent with no status to blame."""


class Stream:
    """One ArbitrateStream call, used as request and response."""

    def __init__(self, start: Callable[[Iterator[pb.ArbitrateStreamRequest]], Any]) -> None:
        self._requests: queue.SimpleQueue[pb.ArbitrateStreamRequest | None] = queue.SimpleQueue()
        self._responses: queue.SimpleQueue[pb.ArbitrateStreamResponse | Exception] = queue.SimpleQueue()
        self._process = os.getpid()
        # A fork ends the stream, which its owner takes for any other break.
        guard.begin(self, cancel=self.close)
        try:
            self._call = start(iter(self._requests.get, None))
        except BaseException:
            guard.end(self)
            raise
        threading.Thread(target=self._read, name="arbiterd-stream", daemon=True).start()

    def exchange(self, request: pb.ArbitrateStreamRequest, timeout: float) -> pb.ArbitrateStreamResponse:
        if self._process != os.getpid():
            raise BrokenStream("the stream belongs to the parent process")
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
        if self._process == os.getpid():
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
        guard.end(self)


class Connection:
    def __init__(
        self, address: str, tls: TLS | None, token: str | Callable[[], str] | None, timeout: float
    ) -> None:
        if address.startswith(("http://", "https://")):
            raise UsageError(f"address is {address!r}, and must be host:port or unix:PATH")
        if token is not None and tls is None and not is_local(address):
            raise UsageError(f"the token would travel to {address} in plain text: set tls")
        self._address, self._token, self._timeout = address, token, timeout
        self._channels = Channels(address, tls)
        self._closed = False

    def arbitrate(self, request: pb.ArbitrateRequest) -> pb.Decision:
        try:
            return self._arbitrate(request)
        except Refused as error:
            if not is_older_daemon(error):
                raise
        try:
            return self._arbitrate(Downgrade().apply(request))
        except Refused as error:
            raise (upgrade_needed(error) if is_older_daemon(error) else error) from None

    def open_stream(self) -> Stream:
        metadata = self._metadata()

        def start(requests: Iterator[pb.ArbitrateStreamRequest]) -> Any:
            method = self._channels.current().stream_stream(
                _SERVICE + "ArbitrateStream",
                pb.ArbitrateStreamRequest.SerializeToString,
                pb.ArbitrateStreamResponse.FromString,
            )
            return method(requests, metadata=metadata)

        return Stream(start)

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
                if not _may_pass(error):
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
        self._channels.close()

    def _arbitrate(self, request: pb.ArbitrateRequest) -> pb.Decision:
        def attempt(timeout: float) -> pb.ArbitrateResponse:
            metadata = self._metadata()
            guard.begin(attempt)
            try:
                method = self._channels.current().unary_unary(
                    _SERVICE + "Arbitrate",
                    pb.ArbitrateRequest.SerializeToString,
                    pb.ArbitrateResponse.FromString,
                )
                return cast(pb.ArbitrateResponse, method(request, timeout=timeout, metadata=metadata))
            finally:
                guard.end(attempt)

        return self.persist(attempt).decision

    def _metadata(self) -> list[tuple[str, str]]:
        headers = list(_trace_context().items())
        if self._token is None:
            return headers
        token = (self._token() if callable(self._token) else self._token).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise UsageError("token must be one line of printable ASCII")
        return [*headers, ("authorization", f"Bearer {token}")]


def _may_pass(error: Any) -> bool:
    """An overload passes and an oversized message never does. The daemon marks the first with RetryInfo."""
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    return error.code() in _PASSING_CODES or b"google.rpc.RetryInfo" in details


def _trace_context() -> dict[str, str]:
    """The headers of the caller's current span, if the program uses OpenTelemetry."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers
