"""Fetching images from strangers' servers: politely, and never from the user's own network."""

import asyncio
import ipaddress
import socket
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp
from protego import Protego
from yarl import URL

from vlrepro.config.vilbert import Crawl
from vlrepro.sources.transfer import PASSING

AGENT = "vlrepro"
MAX_IMAGE_BYTES = 2**25
MAX_ROBOTS_BYTES = 2**19  # what RFC 9309 asks a crawler to read
MAX_REDIRECTS = 5
LONGEST_WAIT = 60  # seconds; a host that asks for more is left alone
REDIRECTS = {301, 302, 303, 307, 308}
OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}


class Missed(Exception):
    """Why an address gave no image, in the words of the yield report."""


class PrivateAddress(OSError):
    pass


def is_public(host: str) -> bool:
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_global


def public_socket(found: Any) -> socket.socket:
    """Judges the very address that is dialled, so neither a redirect nor DNS gets around it."""
    family, kind, protocol, _, address = found
    if not is_public(address[0]):
        raise PrivateAddress(address[0])
    return socket.socket(family, kind, protocol)


class Visitor:
    def __init__(self, session: aiohttp.ClientSession, config: Crawl) -> None:
        self.session, self.config = session, config
        self.rules: dict[URL, asyncio.Task[Protego | str]] = {}
        self.next_turn: dict[str | None, float] = defaultdict(float)
        self.pauses: dict[str | None, float] = defaultdict(lambda: config.pause)

    async def fetch(self, address: str, robots: bool = False) -> bytes:
        """Redirects are followed here, so that each host's robots.txt and pace are kept to."""
        try:
            url = URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                if url.scheme not in ("http", "https") or not url.host:
                    raise Missed("bad address")
                if not robots:
                    await self._ask_robots(url)
                await self._wait_for_turn(url.host)
                async with self.session.get(url, allow_redirects=False) as reply:
                    if reply.status not in REDIRECTS or "Location" not in reply.headers:
                        return await self._body(reply, robots)
                    url = url.join(URL(reply.headers["Location"]))
        except ValueError:
            raise Missed("bad address") from None
        except (aiohttp.ClientError, OSError) as error:  # a timeout is one too
            private = isinstance(getattr(error, "os_error", None), PrivateAddress)
            raise Missed("private address" if private else "unreachable") from None
        raise Missed("dead link")

    async def _body(self, reply: aiohttp.ClientResponse, robots: bool) -> bytes:
        if reply.status in PASSING:
            if (asked := reply.headers.get("Retry-After", "")).isdigit():
                self.next_turn[reply.url.host] = time.monotonic() + int(asked)
            raise Missed("busy")
        if reply.status != HTTPStatus.OK:
            raise Missed("dead link")
        tags = ",".join(reply.headers.getall("X-Robots-Tag", ())).lower().split(",")
        if not robots and OPT_OUTS & {tag.strip().removeprefix(f"{AGENT}: ") for tag in tags}:
            raise Missed("disallowed")
        body = bytearray()
        async for chunk in reply.content.iter_any():
            body += chunk
            if robots and len(body) > MAX_ROBOTS_BYTES:
                break
            if len(body) > MAX_IMAGE_BYTES:
                raise Missed("too large")
        return bytes(body)

    async def _ask_robots(self, url: URL) -> None:
        origin = url.origin()
        if origin not in self.rules:
            self.rules[origin] = asyncio.create_task(self._read_robots(origin))
        if isinstance(rules := await self.rules[origin], str):
            raise Missed(rules)
        if not rules.can_fetch(str(url), AGENT) or self.pauses[url.host] > LONGEST_WAIT:
            raise Missed("disallowed")

    async def _read_robots(self, origin: URL) -> Protego | str:
        """As RFC 9309 says: a missing file allows all, and one that cannot be had allows none."""
        try:
            body = await self.fetch(str(origin / "robots.txt"), robots=True)
        except Missed as why:
            return Protego.parse("") if str(why) == "dead link" else str(why)
        rules = Protego.parse(body.decode("utf-8-sig", "replace"))
        self.pauses[origin.host] = max(self.config.pause, rules.crawl_delay(AGENT) or 0)
        return rules

    async def _wait_for_turn(self, host: str) -> None:
        while (wait := self.next_turn[host] - time.monotonic()) > 0:
            if wait > max(LONGEST_WAIT, self.config.pause):
                raise Missed("busy")
            await asyncio.sleep(wait)
        self.next_turn[host] = time.monotonic() + self.pauses[host]


@asynccontextmanager
async def visiting(config: Crawl) -> AsyncIterator[Visitor]:
    connector = aiohttp.TCPConnector(
        limit=0,
        limit_per_host=config.per_host,
        happy_eyeballs_delay=None,  # which would merge the errors of a host's addresses
        socket_factory=None if config.private_addresses else public_socket,
    )
    async with aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": AGENT},
        timeout=aiohttp.ClientTimeout(total=config.timeout),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield Visitor(session, config)
