"""Stops a Python process before it uses any address but loopback, and records that it tried.

With this folder on PYTHONPATH, every process of a Ray loads it.
"""

import ipaddress
import os
import sys

_HOST_OF = {
    "socket.connect": lambda _, address: address,
    "socket.bind": lambda _, address: address,
    "socket.sendto": lambda _, address: address,
    "socket.sendmsg": lambda _, address: address,
    "socket.getnameinfo": lambda address: address,
    "socket.getaddrinfo": lambda host, *_: (host,),
    "socket.gethostbyname": lambda host: (host,),
    "socket.gethostbyaddr": lambda host: (host,),
}


def _record(line):
    with open(os.environ["GUARD_LOG"], "a") as log:
        log.write(line + "\n")


def _is_loopback(host):
    try:
        return host in ("localhost", None) or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _guard(event, arguments):
    if event in _HOST_OF:
        address = _HOST_OF[event](*arguments)  # a Unix socket's is not a tuple
        if isinstance(address, tuple) and not _is_loopback(address[0]):
            _record(f"stopped {event} {address} in {sys.argv}")
            raise PermissionError(f"{address} is not loopback")


sys.addaudithook(_guard)
_record(f"guarding {os.getpid()}")
