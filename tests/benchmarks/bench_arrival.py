"""Thirty visitors open one link in the same instant, here and on the first release."""

import asyncio
import os
import re
import runpy
import time

from measure import RELEASE, first_release, print_table
from tornado.httpclient import AsyncHTTPClient

from driver import serve
from socket_visitor import SocketVisitor
from support import ROOT

VISITORS = 30
LINKS = {"The opening page": {}, "A teacher's link": {"beta": 100, "M": 5}}


async def arrival(url, visitor_type, query):
    """Seconds until the last visitor has the page's scripts, and the data of its plots."""
    client = AsyncHTTPClient(force_instance=True, max_clients=VISITORS)
    page = (await client.fetch(url, request_timeout=300)).body.decode()
    scripts = re.findall(r'<script[^>]* src="(static/[^"]+)"', page)
    as_sent = {"headers": {"Accept-Encoding": "gzip"}, "decompress_response": False}

    async def visit():
        for script in scripts:
            await client.fetch(url + script, request_timeout=300, **as_sent)
        return await visitor_type().open(url, **query)

    teacher = await visitor_type().open(url)
    start = time.perf_counter()
    visitors = await asyncio.gather(*(visit() for _ in range(VISITORS)))
    seconds = time.perf_counter() - start
    for visitor in (teacher, *visitors):
        visitor.close()
    return seconds


def measure(tree, visitor_type, workers, query):
    sources = os.pathsep.join(str(tree / root) for root in ("engine", "dashboard"))
    with serve("--workers", str(workers), env=os.environ | {"PYTHONPATH": sources}) as server:
        return asyncio.run(arrival(server.url, visitor_type, query))


if __name__ == "__main__":
    rows = []
    with first_release() as folder:
        first_visitor = runpy.run_path(f"{folder}/tests/socket_visitor.py")["SocketVisitor"]
        for link, query in LINKS.items():
            for workers in (1, 2):
                before = measure(folder, first_visitor, workers, query)
                now = measure(ROOT, SocketVisitor, workers, query)
                rows.append((link, workers, now, before, before / now))
    header = ["Link", "Workers", "Seconds", f"On {RELEASE}", "Times sooner"]
    print_table(f"Until the last of {VISITORS} has their plots", header, rows)
