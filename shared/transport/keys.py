"""CURVE keys, which encrypt the wire and keep strangers off it."""

import ipaddress
import os
import re
from pathlib import Path

import zmq
import zmq.auth

from shared.errors import InputError

# Each side's folder holds its own key pair, and the public keys of those that it trusts.
OWN_SECRET = "own.key_secret"
TRUSTED = "trusted"


def make_keys(folder: Path) -> None:
    """Write `folder/channel` for the channel's host, and `folder/peer` for all the others."""
    sides = {"channel": "peer", "peer": "channel"}
    if any((folder / side).exists() for side in sides):
        raise InputError(f"{folder} already holds keys, and they are never overwritten.")
    umask = os.umask(0o077)
    try:
        for side in sides:
            (folder / side / TRUSTED).mkdir(parents=True)
        for side, other in sides.items():
            public, _ = zmq.auth.create_certificates(folder / side, "own")
            Path(public).replace(folder / other / TRUSTED / f"{side}.key")
    finally:
        os.umask(umask)


def secure(socket: zmq.Socket[bytes], folder: Path) -> list[bytes]:
    """Give a socket its key pair, and return the public keys that it is to trust."""
    try:
        public, secret = zmq.auth.load_certificate(folder / OWN_SECRET)
        trusted = list(zmq.auth.load_certificates(folder / TRUSTED))
        if secret is None or not trusted:
            raise ValueError("a key is missing")
        socket.curve_publickey, socket.curve_secretkey = public, secret
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise InputError(
            f"--keys {folder}: {error}. "
            "Give the 'channel' or 'peer' folder that python -m scenarios.keys makes."
        ) from None
    return trusted


def endpoint(address: str, keys: Path | None) -> str:
    """`HOST:PORT` as ZeroMQ spells it. Anything but loopback needs keys."""
    match = re.fullmatch(r"(?:tcp://)?([\w.*-]+):(\d{1,5})", address.strip(), re.ASCII)
    if not match or int(match[2]) > 65_535:
        raise InputError(
            f"'{address}' is not an IPv4 address or host name with a port, such as 127.0.0.1:5560."
        )
    host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
    if keys is None and not _is_loopback(host):
        raise InputError(
            f"{address} is not on loopback, so it needs --keys. "
            "Make them with python -m scenarios.keys."
        )
    return f"tcp://{host}:{int(match[2]) or '*'}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
