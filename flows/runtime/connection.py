"""Chooses the Prefect server that a run reports to. Importing this does not import Prefect."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from urllib.request import getproxies

from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime import settings
from hedgerow.flows.runtime.own_server import (
    PASSWORD,
    OwnServer,
    has_automations,
    is_loopback,
    kept_password,
    lasting_api_url,
    new_password,
    temporary_server,
)
from hedgerow.flows.runtime.settings import API_URL, CLIENT_PASSWORD


@dataclass(frozen=True)
class Connection:
    api_url: str
    ui_url: str | None = None
    """None if the server is temporary."""
    password: str | None = field(default=None, repr=False)
    starting: OwnServer | None = None

    def wait(self) -> None:
        """Returns once the server answers. Call it after heavy imports, and before a flow."""
        if self.starting:
            self.starting.wait()


@contextmanager
def prefect_connection() -> Iterator[Connection]:
    """Points Prefect at the user's server, else hedgerow's running one, else a temporary one."""
    with ExitStack() as stack:
        stack.enter_context(settings.quiet())
        chosen = settings.user_settings()
        connection = _enclosing_server(chosen) or configured_server(chosen) or running_server(chosen)
        if connection is None:
            password = new_password()
            server = stack.enter_context(temporary_server(password, chosen))
            connection = Connection(server.api_url, password=password, starting=server)
        stack.enter_context(reporting_to(connection, chosen))
        stack.callback(_let_it_record, connection.starting)
        yield connection


def is_watched() -> bool:
    """Whether a server is up, or an automation waits for one to tell it of this run."""
    with settings.quiet():
        chosen = settings.user_settings()
        return bool(
            chosen.get(API_URL) or _enclosing_server(chosen) or lasting_api_url() or has_automations()
        )


@contextmanager
def reporting_to(connection: Connection, chosen: Mapping[str, str]) -> Iterator[None]:
    values = {name: chosen.get(name, value) for name, value in settings.DEFAULTS.items()}
    values |= {**settings.FIXED, API_URL: connection.api_url}
    if connection.password:
        values[CLIENT_PASSWORD] = connection.password
    with ExitStack() as stack:
        stack.enter_context(settings.environment(bypassing_proxy(connection.api_url)))
        stack.enter_context(settings.overridden(values))
        if connection.api_url != chosen.get(API_URL):
            # Prefect keeps one event stream a process, tied to the server that it first met.
            _send_pending()
            stack.callback(_send_pending)
        yield


def _send_pending() -> None:
    if settings.prefect_is_loaded():
        from hedgerow.flows.runtime import client

        client.send_pending()


def _let_it_record(server: OwnServer | None) -> None:
    if server and server.ready and not server.has_stopped() and settings.prefect_is_loaded():
        from hedgerow.flows.runtime import client

        with suppress(Exception):  # The UI's history must not cost the run its result.
            client.finish_recording()


def _enclosing_server(chosen: Mapping[str, str]) -> Connection | None:
    """The server of the flow that called hedgerow, which may be Prefect's own temporary one."""
    if not settings.prefect_is_loaded():
        return None
    from hedgerow.flows.runtime import client

    api_url = client.callers_api_url()
    return Connection(chosen.get(API_URL) or api_url, client.ui_url()) if api_url else None


def configured_server(chosen: Mapping[str, str]) -> Connection | None:
    """The server that the user has configured, which must answer."""
    if not (api_url := chosen.get(API_URL)):
        return None
    if CLIENT_PASSWORD not in chosen and _is_own(api_url) and (own := running_server(chosen)):
        return own
    from hedgerow.flows.runtime import client

    with (
        settings.environment(bypassing_proxy(api_url)),
        settings.overridden({API_URL: api_url}) if not client.api_url() else ExitStack(),
    ):
        problem, ui_url = client.api_problem(), client.ui_url()
    if problem:
        raise HedgerowError(
            f"The Prefect server at {without_secrets(api_url)} {problem}. Check it and your Prefect "
            f"settings, or unset {API_URL} (in the environment or your profile) to use hedgerow's own."
        )
    return Connection(api_url, without_secrets(ui_url or api_url.removesuffix("/api")))


def running_server(chosen: Mapping[str, str]) -> Connection | None:
    """The server of `hedgerow ui` or `hedgerow serve`, if it is up and lets this user in."""
    if (api_url := lasting_api_url()) is None:
        return None
    import httpx

    for password in dict.fromkeys([chosen.get(PASSWORD) or chosen.get(CLIENT_PASSWORD), kept_password()]):
        user, _, secret = (password or "").partition(":")
        # The wait is long because a server that is still starting holds the request.
        # It is plain HTTP, so loading certificates would only cost time.
        with suppress(httpx.HTTPError):
            httpx.get(
                f"{api_url}/hello", auth=(user, secret), timeout=60, trust_env=False, verify=False
            ).raise_for_status()
            return Connection(api_url, api_url.removesuffix("/api"), password)
    return None


def _is_own(api_url: str) -> bool:
    """Whether it names the server of `ui` or `serve`. No other is shown the password that they keep."""
    named = api_url.rstrip("/").replace("//localhost:", "//127.0.0.1:")
    own = lasting_api_url() if kept_password() else None
    return own is not None and named == own.replace("//localhost:", "//127.0.0.1:")


def without_secrets(url: str) -> str:
    """An address that is safe to print.

    >>> without_secrets("https://ann:p@ss/word@prefect.example.com/api?token=1")
    'https://prefect.example.com/api'
    """
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0]


def bypassing_proxy(api_url: str) -> dict[str, str]:
    """The environment variables that keep a local server's port, and no source, from the proxy."""
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    try:
        address = urlsplit(api_url)
        host, port = address.hostname or "", address.port
    except ValueError:
        return {}
    if not proxies or exempt == "*" or not is_loopback(host):
        return {}
    # httpx takes no port with an IPv6 address.
    place = f"{host}:{port}" if port and ":" not in host else host
    # Once any such variable is set, Python no longer asks Windows or macOS for their proxies.
    kept = {f"{scheme}_proxy": url for scheme, url in proxies.items()}
    return kept | {"no_proxy": f"{exempt},{place}".lstrip(",")}
