"""Asks a binary what it offers: on the command line, over MCP and on the page."""

import html
import json
import re
import subprocess
import threading
from collections.abc import Iterator
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, build_opener

from harness import PATIENCE, Node
from scripted_model import Json


def helps(node: Node, command: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every command that the help leads to, with its own help."""
    text = node.run(node.binary, *command, "--help").stdout
    yield command, text
    for listing in re.findall(r"[Cc]ommands:\n((?:  .*\n)+)", text):
        for name in re.findall(r"^  (?!help )(\S+)", listing, re.MULTILINE):
            yield from helps(node, (*command, name))


def mcp(node: Node, method: str, params: Json) -> Json:
    """Starts `hnode mcp`, and returns its result or its error for one request."""
    client = {"name": "tester", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with subprocess.Popen(
        [node.binary, "mcp"],
        cwd=node.project,
        env=node.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as server:
        assert server.stdin
        assert server.stdout
        watchdog = threading.Timer(PATIENCE, server.kill)
        watchdog.daemon = True
        watchdog.start()
        messages: list[Json] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": method, "params": params},
        ]
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                reply: Json = json.loads(server.stdout.readline())
        watchdog.cancel()
    return dict(reply.get("result", reply))


def crawl(node: Node) -> tuple[set[str], str]:
    """Follows every link of `hnode ui`. Returns the routes with their fields, and all the pages."""
    server = node.start("ui", "--no-open")
    browser = build_opener(HTTPCookieProcessor())
    entry = server.ready["url"]
    site, routes, pages, queue = urljoin(entry, "/"), set(), [], [entry, urljoin(entry, "inbox")]
    for url in queue:
        try:
            response = browser.open(url, timeout=PATIENCE)
        except HTTPError as refusal:
            response = refusal
        with response:
            page = response.read().decode()
        routes.add(f"GET {urlsplit(url).path.rpartition('/')[2]} {response.status}")
        if response.headers.get_content_type() != "text/html":
            continue
        pages.append(f"{url} {response.status}\n{page}")
        for action, form in re.findall(r'<form[^>]* action="(\w+)(.*?)</form>', page, re.DOTALL):
            routes |= {f"FORM {action} {name}" for name in re.findall(r' name="(\w+)"', form)}
        for link in re.findall(r' (?:href|src)="([^"#]+)', page):
            target = urljoin(response.url, html.unescape(link))
            if target.startswith(site) and target not in queue:
                queue.append(target)
    server.stop()
    assert any(route.startswith("FORM") for route in routes), routes
    return routes, "\n".join(pages)
