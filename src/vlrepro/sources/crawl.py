"""The job that crawls one shard of Conceptual Captions' images, and reports its yield."""

import asyncio
import re
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd

from vlrepro.config.machine import Machine
from vlrepro.config.vilbert import Crawl
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.corpus import list_images
from vlrepro.datasets.images import undecodable
from vlrepro.errors import InputError
from vlrepro.files import write_json
from vlrepro.progress import Progress
from vlrepro.sources.visitor import Missed, visiting

KEPT = "kept"
WORTH_ANOTHER_TRY = ("unreachable", "busy")
UNANSWERED = {"unreachable", "private address", "bad address"}
PASSES = 2
HOST = re.compile(r"//(?:[^/@]*@)?([^/:?#]*)")

Lane = Iterator[tuple[int, str]]


def crawl(
    out: Path,
    captions: Path,
    shard: int,
    shards: int,
    private_addresses: bool,
    manners: Crawl,
    machine: Machine,
) -> None:
    """Each host belongs to one shard, so that jobs side by side never gang up on it."""
    config = manners.model_copy(update={"private_addresses": private_addresses})
    listed = pd.read_parquet(captions, columns=["image_id", "location"]).drop_duplicates("image_id")
    by_host = defaultdict(list)
    for image_id, address in zip(listed.image_id.tolist(), listed.location, strict=True):
        host = found[1].lower() if (found := HOST.search(address)) else ""
        if zlib.crc32(host.encode()) % shards == shard:
            by_host[host].append((image_id, address))

    (out / ".scratch").mkdir(exist_ok=True)
    with closing(sqlite3.connect(out / ".scratch" / "crawl.db", isolation_level=None)) as journal:
        journal.execute("PRAGMA synchronous = NORMAL")
        journal.execute("CREATE TABLE IF NOT EXISTS tried (id INTEGER PRIMARY KEY, outcome, image)")
        for _ in range(PASSES):
            query = "SELECT id FROM tried WHERE outcome NOT IN (?, ?)"
            settled = {id_ for (id_,) in journal.execute(query, WORTH_ANOTHER_TRY)}
            left = [[row for row in rows if row[0] not in settled] for rows in by_host.values()]
            asyncio.run(_one_pass(left, journal, config, machine.threads, f"shard {shard}"))

        outcomes = dict(journal.execute("SELECT outcome, COUNT(*) FROM tried GROUP BY outcome"))
        summary = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        print(f"shard {shard}: {summary or 'no host falls to it'}")
        if outcomes and outcomes.keys() <= UNANSWERED:
            raise InputError(
                f"no host of shard {shard} answered ({summary}). Check the network and the "
                "addresses; for hosts of your own, set vilbert.crawl.private_addresses in "
                "params.yaml. If these few hosts are really gone, lower vilbert.crawl.shards."
            )
        query = "SELECT {} FROM tried WHERE outcome = ? ORDER BY id"
        images = journal.execute(query.format("id, image"), [KEPT])
        write_archive(out / "images.zip", ((str(id_), data) for id_, data in images))
        list_images(out, [id_ for (id_,) in journal.execute(query.format("id"), [KEPT])])
    write_json(out / "yield.json", outcomes)


async def _one_pass(
    hosts: list[list[tuple[int, str]]],
    journal: sqlite3.Connection,
    config: Crawl,
    threads: int,
    label: str,
) -> None:
    # The largest hosts go first, for their pace decides when the shard ends.
    queues: list[Lane] = [iter(rows) for rows in sorted(hosts, key=len, reverse=True)]
    lanes = (queue for queue in queues for _ in range(config.per_host))
    progress, loop = Progress(label, sum(map(len, hosts)), "addresses"), asyncio.get_running_loop()

    async def work() -> None:
        for image_id, address in (row for lane in lanes for row in lane):
            try:
                data = await visitor.fetch(address)
                if await loop.run_in_executor(decoders, undecodable, data):
                    raise Missed("not an image")
                entry = (image_id, KEPT, data)
            except Missed as why:
                entry = (image_id, str(why), b"")
            journal.execute("INSERT OR REPLACE INTO tried VALUES (?, ?, ?)", entry)
            progress.advance()

    with ThreadPoolExecutor(threads) as decoders:
        async with visiting(config) as visitor:
            await asyncio.gather(*(work() for _ in range(config.connections)))
