"""Keeps calls to a Prefect server on this machine away from the company's proxy."""

from urllib.parse import urlsplit
from urllib.request import getproxies

from hedgerow.flows.runtime.guard import is_loopback


def bypassing_proxy(api_url: str) -> dict[str, str]:
    """The environment variables that exempt the server's own port, and leave sources to the proxy."""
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
