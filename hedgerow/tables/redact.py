"""Keeps secrets out of messages and stored specs."""

import re

# Greedy up to the last @, since people leave @ and / unescaped in passwords.
_PASSWORD = re.compile(r"(://[^\s:/]*:)\S*@")
_TOKEN_AS_USER = re.compile(r"(https?://)[^\s:/@]+@")
_QUERY_STRING = re.compile(r"(://[^\s?]*\?)[^\s\"'=]*=[^\s\"']*?(?=[:,.]?(?:[\s\"']|$))")
_KEYWORD = re.compile(r"(?i)\b((?:password|passwd|pwd)\s*=\s*)('[^']*'|\{[^}]*\}|[^\s;&]+)")


def redact(text: str) -> str:
    """A URL or a message without its passwords and query strings.

    >>> redact("postgresql://ann:s3cret@db/loans")
    'postgresql://ann:***@db/loans'
    >>> redact("https://files.example/loans.csv?sig=abc: not found")
    'https://files.example/loans.csv?***: not found'
    """
    text = _TOKEN_AS_USER.sub(r"\1***@", _PASSWORD.sub(r"\1***@", text))
    return _KEYWORD.sub(r"\1***", _QUERY_STRING.sub(r"\1***", text))
