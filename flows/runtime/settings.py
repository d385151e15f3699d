"""Reads the user's Prefect settings, and overrides them for a while."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

API_URL = "PREFECT_API_URL"
CLIENT_PASSWORD = "PREFECT_API_AUTH_STRING"
CONSOLE_LEVEL = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"
INTERNAL_LEVEL = "PREFECT_INTERNAL_LOGGING_LEVEL"
DEFAULTS = {
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
FIXED = {
    "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
    "PREFECT_TASKS_DEFAULT_PERSIST_RESULT": "false",
    # Prefect's own temporary server would migrate the user's database.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
}


def prefect_is_loaded() -> bool:
    return "prefect.context" in sys.modules


def _files_may_configure_prefect() -> bool:
    profiles = os.path.expanduser(Path(os.environ.get("PREFECT_HOME", "~/.prefect"), "profiles.toml"))
    shared = {Path(".env"): b"prefect_", Path("pyproject.toml"): b"tool.prefect"}
    return (
        "PREFECT_PROFILES_PATH" in os.environ
        or any(os.path.isfile(path) for path in (profiles, "prefect.toml"))
        or any(os.path.isfile(path) and sign in path.read_bytes().lower() for path, sign in shared.items())
    )


def user_settings() -> dict[str, str]:
    """What the user has set, as environment variables.

    Prefect takes a second to import, in which a server could be starting, so it is asked only if it
    may know more than the environment does.
    """
    chosen = {name: value for name, value in os.environ.items() if name.startswith("PREFECT_") and value}
    if prefect_is_loaded() or _files_may_configure_prefect():
        from prefect.settings import get_current_settings

        chosen |= get_current_settings().to_environment_variables(exclude_unset=True)
    return chosen


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    with restored(values):
        os.environ.update(values)
        yield


@contextmanager
def restored(names: Iterable[str]) -> Iterator[None]:
    """Puts these environment variables back as they were."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def overridden(values: Mapping[str, str]) -> Iterator[None]:
    """Applies Prefect settings here and in child processes, whether or not Prefect is imported yet."""
    with ExitStack() as stack:
        if prefect_is_loaded():
            import prefect.settings

            updates = {getattr(prefect.settings, name): value for name, value in values.items()}
            stack.enter_context(prefect.settings.temporary_settings(updates))
        else:
            stack.callback(reread_environment)
        stack.enter_context(environment(values))
        yield


def reread_environment() -> None:
    """Prefect reads the environment once, on import."""
    if prefect_is_loaded():
        from prefect.context import refresh_global_settings_context

        refresh_global_settings_context()


def _consoles() -> list[logging.Handler]:
    return [handler for handler in logging.root.handlers if type(handler).__name__ == "PrefectConsoleHandler"]


@contextmanager
def quiet() -> Iterator[None]:
    """Turns off the SDK's analytics and Prefect's console log, unless the user has set them."""
    values = {"DO_NOT_TRACK": "1", CONSOLE_LEVEL: "CRITICAL", INTERNAL_LEVEL: "CRITICAL"}
    values = {name: value for name, value in values.items() if name not in os.environ}
    before = {console: console.level for console in _consoles()}
    # These two print each event and log that a dead server did not take.
    internal = logging.getLogger("prefect._internal")
    internal_level, shows_log_errors = internal.level, logging.raiseExceptions
    try:
        with environment(values):
            if INTERNAL_LEVEL in values:
                internal.setLevel(logging.CRITICAL)
                logging.raiseExceptions = False
            for console in before:
                console.setLevel(values.get(CONSOLE_LEVEL, console.level))
            yield
    finally:
        logging.raiseExceptions = shows_log_errors
        if INTERNAL_LEVEL in values:
            internal.setLevel(internal_level or logging.ERROR)
        if CONSOLE_LEVEL in values:
            for console in _consoles():
                console.setLevel(before.get(console, logging.NOTSET))
