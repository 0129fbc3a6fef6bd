"""Calls to the daemon, and their retries."""

import logging
import random
import sys
import time
from collections.abc import Callable
from typing import Any, cast

import grpc

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Refused, Unreachable, UsageError
from arbiterd._transport.channel import TLS, Channels, is_local
from arbiterd._transport.fork import guard

log = logging.getLogger("arbiterd")

_METHOD = "/arbiter.v1.ArbiterService/Arbitrate"
_REPORT_SECONDS = 2
_PASSING_CODES = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
)


class Connection:
    def __init__(
        self, address: str, tls: TLS | None, token: str | Callable[[], str] | None, timeout: float
    ) -> None:
        if address.startswith(("http://", "https://")):
            raise UsageError(f"address is {address!r}, and must be host:port or unix:PATH")
        if token is not None and tls is None and not is_local(address):
            raise UsageError(f"the token would travel to {address} in plain text: set tls")
        self._address, self._token, self._timeout = address, token, timeout
        # On one channel, votes and reports would take turns, and one of two daemons would get every vote.
        self._votes, self._reports = Channels(address, tls), Channels(address, tls)
        self._closed = False

    def arbitrate(self, request: pb.ArbitrateRequest) -> pb.ArbitrateResponse:
        """Tries until the call works, is refused, or the timeout has passed."""
        deadline = time.monotonic() + self._timeout
        pause = 0.02
        while not self._closed:
            try:
                # Half the time, so that one silent daemon leaves some for another.
                timeout = min(self._timeout / 2, max(deadline - time.monotonic(), 0.1))
                return self._call(self._votes, request, timeout=timeout)
            except grpc.RpcError as error:
                cause = f"{error.code().name}: {error.details()}"
                if error.code() not in _PASSING_CODES and not _is_overload(error):
                    raise Refused(f"arbiterd at {self._address} answered {cause}") from None
            if time.monotonic() + pause > deadline:
                raise Unreachable(
                    f"no answer from arbiterd at {self._address} in {self._timeout:g} s: {cause}"
                )
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, 1)
        raise UsageError("the Arbiter is closed")

    def report(self, request: pb.ArbitrateRequest) -> None:
        """Sends closing reports. Any that may have arrived are not sent again, lest they count twice."""
        deadline = time.monotonic() + min(self._timeout, _REPORT_SECONDS)
        while not self._closed:
            try:
                self._call(self._reports, request, timeout=deadline - time.monotonic(), wait_for_ready=True)
                return
            except Exception as error:  # A lost report costs only metrics, and its step has already acted.
                if not (isinstance(error, grpc.RpcError) and _is_overload(error)):
                    log.warning("the cost of a step went unreported: %s", error)
                    return
            time.sleep(0.1)

    def close(self) -> None:
        self._closed = True
        self._votes.close()
        self._reports.close()

    def _call(self, channels: Channels, request: pb.ArbitrateRequest, **options: Any) -> pb.ArbitrateResponse:
        metadata = self._metadata()
        with guard.call():
            method = channels.current().unary_unary(
                _METHOD, pb.ArbitrateRequest.SerializeToString, pb.ArbitrateResponse.FromString
            )
            return cast(pb.ArbitrateResponse, method(request, metadata=metadata, **options))

    def _metadata(self) -> list[tuple[str, str]]:
        headers = list(_trace_context().items())
        if self._token is None:
            return headers
        token = (self._token() if callable(self._token) else self._token).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise UsageError("token must be one line of printable ASCII")
        return [*headers, ("authorization", f"Bearer {token}")]


def _is_overload(error: Any) -> bool:
    """An overload passes and an oversized message never does. The daemon marks the first with RetryInfo."""
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    return b"google.rpc.RetryInfo" in details


def _trace_context() -> dict[str, str]:
    """The headers of the caller's current span, if the program uses OpenTelemetry."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers
