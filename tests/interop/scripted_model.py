"""A scripted model server for driving the real agent clients.

It speaks Anthropic Messages (POST .../messages), OpenAI Responses (POST .../responses) and
Gemini (POST ...:streamGenerateContent).

    model.on("add a cart", {"calls": [{"name": "Bash", "input": {"command": "ls"}}]}, "Done.")

Each request is answered by the rule whose `when` text occurs latest in the conversation;
that rule's replies are used up in order, and "OK" answers when none is left.
Clients also make side requests. A rule skips those that offer no tools, except when it says
`toolless=True`, and any request that contains one of its `unless` strings (useful to keep
a parent and its sub-agent apart). Codex's title request always gets "OK".

Reply keys: text, thinking, calls, input_tokens (a large number provokes auto-compaction),
delay (seconds), items (raw Responses output items), status (an HTTP error).
Call keys: name, input, namespace.
A string `input` becomes a Responses custom tool call, as Codex's apply_patch needs.
"""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

CODEX_TITLE_REQUEST = '"thread_source":"thread_title"'


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def strings(value: Any) -> Iterator[str]:
    """Every string inside a JSON value, in document order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings(child)


def offers_tools(request: Json) -> bool:
    """Codex lists tools either at the top level or inside an input item."""
    items = request.get("input")
    inline = isinstance(items, list) and any(item.get("tools") for item in items)
    return bool(request.get("tools")) or inline


class Model(ThreadingHTTPServer):
    """Chooses the reply to each request, and keeps the body of every request."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        #: The path of every GET.
        self.fetched: list[str] = []
        self._rules: list[Json] = []
        self._lock = threading.Lock()

    def on(
        self,
        when: str,
        *replies: Json | str | Callable[[], Json],
        toolless: bool = False,
        unless: Sequence[str] = (),
    ) -> None:
        """Adds a rule. A reply that is a string is plain text; a function is called when due."""
        queue = [{"text": reply} if isinstance(reply, str) else reply for reply in replies]
        self._rules.append({"when": when, "replies": queue, "toolless": toolless, "unless": unless})

    def seen(self) -> str:
        """All the text that the model has been sent."""
        return "\n".join(strings(self.requests))

    def next_reply(self, request: Json) -> Json:
        text = "\n".join(strings([request.get(key) for key in ("messages", "input", "contents")]))
        whole = "\n".join(strings(request))
        with self._lock:
            rules = [
                rule
                for rule in self._rules
                if rule["when"] in text
                and (rule["toolless"] or offers_tools(request))
                and not any(s in whole for s in [CODEX_TITLE_REQUEST, *rule["unless"]])
            ]
            rule = max(
                rules, key=lambda r: (text.rfind(r["when"]), bool(r["replies"])), default=None
            )
            due = rule["replies"].pop(0) if rule and rule["replies"] else {"text": "OK"}
        reply: Json = due() if callable(due) else due
        return reply


def anthropic_message(reply: Json, model: str) -> Json:
    content: list[Json] = []
    if "thinking" in reply:
        content.append({"type": "thinking", "thinking": reply["thinking"], "signature": "bW9jaw=="})
    if "text" in reply:
        content.append({"type": "text", "text": reply["text"]})
    for call in reply.get("calls", []):
        content.append(
            {
                "type": "tool_use",
                "id": new_id("toolu"),
                "name": call["name"],
                "input": call["input"],
            }
        )
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if reply.get("calls") else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.get("input_tokens", 1000), "output_tokens": 50},
    }


def anthropic_events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            start = {"type": kind, kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: block[kind]}]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


def responses_items(reply: Json) -> Iterator[Json]:
    if "thinking" in reply:
        summary = [{"type": "summary_text", "text": reply["thinking"]}]
        yield {
            "type": "reasoning",
            "id": new_id("rs"),
            "summary": summary,
            "encrypted_content": "bW9jaw==",
        }
    if "text" in reply:
        content = [{"type": "output_text", "text": reply["text"]}]
        yield {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    for call in reply.get("calls", []):
        item = {
            "call_id": new_id("call"),
            **{k: call[k] for k in ("name", "namespace") if k in call},
        }
        if isinstance(call["input"], str):
            yield {"type": "custom_tool_call", "id": new_id("ctc"), "input": call["input"], **item}
        else:
            yield {
                "type": "function_call",
                "id": new_id("fc"),
                "arguments": json.dumps(call["input"]),
                **item,
            }
    yield from reply.get("items", [])


def responses_events(reply: Json) -> Iterator[Json]:
    response_id = new_id("resp")
    yield {"type": "response.created", "response": {"id": response_id}}
    for index, item in enumerate(responses_items(reply)):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    tokens = reply.get("input_tokens", 1000)
    usage = {"input_tokens": tokens, "output_tokens": 50, "total_tokens": tokens + 50}
    yield {"type": "response.completed", "response": {"id": response_id, "usage": usage}}


def gemini_response(reply: Json) -> Json:
    parts: list[Json] = [{"text": reply["text"]}] if "text" in reply else []
    for call in reply.get("calls", []):
        parts.append({"functionCall": {"name": call["name"], "args": call["input"]}})
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": reply.get("input_tokens", 1000)},
    }


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        self.server.fetched.append(self.path)
        self.send_json(404, {"error": {"message": "not scripted"}})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            request = json.loads(body)
        except ValueError:
            self.send_json(400, {"error": {"message": "body is not plain JSON"}})
            return
        self.server.requests.append(request)
        route = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
        if route not in ("messages", "responses", "streamGenerateContent"):
            if route == "count_tokens":
                self.send_json(200, {"input_tokens": 1000})
            else:
                self.send_json(404, {"error": {"message": "not scripted"}})
            return
        reply = self.server.next_reply(request)
        time.sleep(reply.get("delay", 0))
        if "status" in reply:
            error = {"type": "invalid_request_error", "message": reply["text"]}
            self.send_json(reply["status"], {"type": "error", "error": error})
            return
        if route == "responses":
            self.send_events(responses_events(reply))
            return
        if route == "streamGenerateContent":
            event = f"data: {json.dumps(gemini_response(reply))}\n\n"
            self.send_body(200, "text/event-stream", event)
            return
        message = anthropic_message(reply, request.get("model", "mock"))
        if request.get("stream"):
            self.send_events(anthropic_events(message))
        else:
            self.send_json(200, message)

    def send_json(self, status: int, value: Json) -> None:
        self.send_body(status, "application/json", json.dumps(value))

    def send_events(self, events: Iterator[Json]) -> None:
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.send_body(200, "text/event-stream", body)

    def send_body(self, status: int, content_type: str, text: str) -> None:
        body = text.encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The user interrupted the turn and the client hung up.

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet; `Model.requests` has everything."""
