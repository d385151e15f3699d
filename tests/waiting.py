"""Waiting for what another process does."""

import time

import httpx
import psutil


def eventually(check, seconds=60):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return result


def posted(url, body=None, **options):
    """Prefect's answer, asked again while it says that its database is busy, as its own client does."""

    def answered():
        answer = httpx.post(url, json=body, timeout=60, trust_env=False, **options)
        return answer.status_code != httpx.codes.SERVICE_UNAVAILABLE and answer

    return eventually(answered).raise_for_status().json()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
