"""Checks of each request's `Host`, `Origin` and token, and the security headers."""

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from secrets import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser posts a form with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_SAFE_METHODS = ("GET", "HEAD")
_COOKIE_MAX_AGE_S = 30 * 86400


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class RequestGuard:
    """ASGI middleware that refuses DNS rebinding, cross-site writes and requests with no token."""

    app: ASGIApp
    host_names: Collection[str]
    """What `Host` may name besides loopback, in lower case."""
    token: str | None

    def _is_host_allowed(self, host_header: str) -> bool:
        try:
            url = urlsplit(f"//{host_header}")
            url.port  # noqa: B018  It raises ValueError unless the port is a number.
        except ValueError:
            return False
        is_plain = url.netloc == host_header and url.username is None
        return is_plain and (is_loopback(url.hostname or "") or url.hostname in self.host_names)

    def _check_token(self, request: Request, token: str) -> Response | None:
        # Cookies are shared between the ports of one host.
        cookie_name = f"mastiframe_token_{request.url.port}"
        link_token = request.query_params.get("token", "")
        if request.method in _SAFE_METHODS and compare_digest(link_token.encode(), token.encode()):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie_name, token, _COOKIE_MAX_AGE_S, httponly=True)
            return response
        if compare_digest(request.cookies.get(cookie_name, "").encode(), token.encode()):
            return None
        return PlainTextResponse(
            "This page needs the current access link. Scan the QR code, or open the link, that "
            "mastiframe shows on the computer where it runs.",
            401,
        )

    def _check_request(self, request: Request) -> Response | None:
        """Return the response that replaces the application's, or None to let `request` pass."""
        host = request.headers.get("host", "")
        if not self._is_host_allowed(host):
            return PlainTextResponse("The Host header does not name this server.", 400)
        origin = request.headers.get("origin")
        if (origin or request.method not in _SAFE_METHODS) and origin != f"http://{host}":
            return PlainTextResponse("The Origin header does not name this server.", 403)
        return self._check_token(request, self.token) if self.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        response = self._check_request(Request(scope)) if scope["type"] == "http" else None
        await (response or self.app)(scope, receive, send_with_headers)
