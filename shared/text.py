"""Read a log or a table as whatever program saved it."""

from pathlib import Path

from shared.config.yaml_file import read_bytes


def read_text(path: str | Path, max_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit  # only those with such a file pay for the import

    content = read_bytes(Path(path), max_bytes) or b"\n"
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
