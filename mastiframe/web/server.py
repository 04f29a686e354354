"""`serve`: bind a socket, choose the token, and run the application under uvicorn."""

import secrets
import socket
from collections.abc import Callable
from ipaddress import ip_address
from threading import Event

import psutil
import uvicorn

from mastiframe.api.box_prompt import OutlineProposer
from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.workspace import Workspace
from mastiframe.errors import UsageError
from mastiframe.io.paths import PathLike, parse_existing_paths
from mastiframe.web.app import create_app
from mastiframe.web.guards import is_loopback
from mastiframe.web.jobs import JobRegistry
from mastiframe.web.responses import AppState

_SHUTDOWN_TIMEOUT_S = 3


def _bind_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        cause = f"cannot listen on {host}, port {port} ({error})"
        raise UsageError(f"{cause}; choose another --host or --port") from error


def list_addresses(bound_address: str) -> list[str]:
    """Return the IP addresses that reach a socket on `bound_address`, loopback last."""
    bound = ip_address(bound_address)
    if not bound.is_unspecified:
        return [bound_address]
    family = socket.AF_INET if bound.version == 4 else socket.AF_INET6
    interfaces = psutil.net_if_addrs().values()
    addresses = [
        entry.address for entries in interfaces for entry in entries if entry.family == family
    ]
    return sorted(
        (text for text in addresses if not ip_address(text).is_link_local), key=is_loopback
    )


class _StoppableServer(uvicorn.Server):
    stop_event: Event

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self.stop_event.is_set()


@expand_overrides
def serve(
    herd: PathLike,
    directory: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8470,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    rfid: PathLike | None = None,
    tags: PathLike | None = None,
    overrides: Overrides = (),
    on_start: Callable[[list[str]], None] | None = None,
    stop: Event | None = None,
) -> None:
    """Run the browser application until `stop` is set or the process is interrupted.

    Args:
        herd: the herd file, which is created if it is missing.
        directory: a directory to `watch` meanwhile, with `manifest`, `rfid` and `tags`.
        host: the address to listen on. Any but loopback requires a random token.
        port: 0 chooses a free one.
        model: the model to use until a taught one is accepted.
        overrides: `key=value` settings.
        on_start: receives the application's URLs, with the token, once it is listening.

    Raises:
        UsageError: if a path or setting is invalid, or the address is in use.
    """
    paths = {"directory": directory, "manifest": manifest, "rfid": rfid, "tags": tags}
    parse_existing_paths(filter(None, paths.values()))
    if (manifest or rfid or tags) and not directory:
        raise UsageError("--manifest, --rfid and --tags describe a watched DIR; give that too")
    with _bind_socket(host, port) as listener:
        workspace = Workspace(herd, model, list(overrides))
        bound_address, port = listener.getsockname()[:2]
        needs_token = workspace.config.serve.require_token or not is_loopback(bound_address)
        token = secrets.token_urlsafe(16) if needs_token else None
        addresses = list_addresses(bound_address)
        url_hosts = [f"[{address}]" if ":" in address else address for address in addresses]
        urls = [f"http://{name}:{port}/{f'?token={token}' if token else ''}" for name in url_hosts]
        state = AppState(workspace, JobRegistry(workspace), OutlineProposer(workspace))
        state.watch_arguments, state.links = paths if directory else None, urls if token else []
        machine_name = socket.gethostname().lower()
        host_names = {*addresses, host.lower(), machine_name, f"{machine_name}.local"}
        config = uvicorn.Config(
            create_app(state, () if is_loopback(bound_address) else host_names, token),
            log_config=None,
            log_level="warning",
            access_log=False,  # it would record the token
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
        server = _StoppableServer(config)
        server.stop_event = stop or Event()
        if on_start:
            on_start(urls)
        server.run([listener])
