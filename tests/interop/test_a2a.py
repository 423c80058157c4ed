"""The official a2a-sdk as a client of the gateway, and as an agent behind the trust list."""

import asyncio
import base64
import json
import sys
import uuid
from pathlib import Path

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import CancelTaskRequest, GetTaskRequest, SendMessageRequest
from google.protobuf.json_format import MessageToDict, ParseDict

from harness import eventually
from test_sdks import HANGS, TOKEN, is_alive

#: Every byte, which base64 spells with all of its digits.
PICTURE = {"raw": base64.b64encode(bytes(range(256))).decode(), "filename": "a: b.png"}


class Gateway:
    def __init__(self, node, who):
        self.server = node.start("a2a", who)
        self.url, self.token = self.server.ready["url"], self.server.ready["token"]

    def run(self, work, streaming=True):
        async def main():
            headers = {"Authorization": f"Bearer {self.token}"}
            async with httpx.AsyncClient(headers=headers, timeout=120) as http:
                config = ClientConfig(httpx_client=http, streaming=streaming)
                return await work(await create_client(self.url, config))

        return asyncio.run(main())

    def send(self, text, *parts, streaming=True, cancel=False, **fields):
        """The events of one message, and then its task if it made one."""
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", **fields}
        message["parts"] = [{"text": text}, *parts]

        async def work(client):
            events = []
            async for event in client.send_message(
                ParseDict({"message": message}, SendMessageRequest())
            ):
                events.append(MessageToDict(event))
                if cancel and "artifactUpdate" in events[-1]:
                    await client.cancel_task(CancelTaskRequest(id=events[0]["task"]["id"]))
            if "task" in events[0]:
                events.append(
                    MessageToDict(await client.get_task(GetTaskRequest(id=events[0]["task"]["id"])))
                )
            return events

        return self.run(work, streaming)


def parts(task):
    return [part for artifact in task.get("artifacts", []) for part in artifact["parts"]]


def text(task):
    said = parts(task) + task["status"].get("message", {}).get("parts", [])
    return "".join(part.get("text", "") for part in said)


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def serve_agent(bob, *flags):
    agent = bob.spawn(sys.executable, Path(__file__).with_name("a2a_agent.py"), *flags)
    bob.start("serve", "--respond-a2a", agent.ready["url"])


@pytest.mark.parametrize("streaming", [True, False])
def test_a_client_reaches_any_responder_with_files_and_a_context(alice, bob, streaming):
    bob.start(
        "serve",
        "--respond-with",
        'echo $HNODE_CONVERSATION; cat; cp "$HNODE_FILES"/* "$HNODE_REPLY_FILES"; :',
    )
    gateway = Gateway(alice, bob.reach)
    first = gateway.send("Hello", PICTURE, {"data": {"n": "7"}}, streaming=streaming)[-1]
    conversation, said = text(first).split("\n", 1)
    assert (state(first), said.split()) == ("COMPLETED", ["Hello", '{"n":"7"}'])
    assert parts(first)[-1] == {**PICTURE, "filename": "a_ b.png"}
    assert text(gateway.send("Again", contextId=first["contextId"])[-1]) == f"{conversation}\nAgain"
    assert conversation not in text(gateway.send("Anew")[-1])
    refused = gateway.send("Use", {"text": TOKEN})[-1]
    assert (state(refused), "secret_found" in text(refused)) == ("REJECTED", True)


def test_cancelling_a_task_stops_the_responder(alice, bob):
    bob.start("serve", "--respond-with", HANGS)
    task = Gateway(alice, bob.reach).send("Hi", cancel=True)[-1]
    assert (state(task), text(task).split()[0]) == ("CANCELED", "Begun.")
    eventually(lambda: not is_alive((bob.project / "pid").read_text().strip()))


def test_a_gateway_that_is_stopped_ends_its_tasks(alice, bob):
    bob.start("serve", "--respond-with", HANGS)
    gateway = Gateway(alice, bob.reach)
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "SendStreamingMessage",
        "params": {"message": message},
    }
    headers = {"Authorization": f"Bearer {gateway.token}", "A2A-Version": "1.0"}
    with httpx.stream("POST", gateway.url, json=request, headers=headers, timeout=120) as response:
        lines = response.iter_lines()
        next(line for line in lines if "Begun." in line)
        gateway.server.process.terminate()
        assert "the gateway was stopped" in "".join(lines)
    eventually(lambda: not is_alive((bob.project / "pid").read_text().strip()))


def test_the_gateway_wants_its_token_and_its_own_address(alice, bob):
    gateway = Gateway(alice, bob.reach)
    card = f"{gateway.url}/.well-known/agent-card.json"
    assert gateway.token not in httpx.get(card).raise_for_status().text
    assert httpx.get(card, headers={"Host": "rebound.example"}).status_code == 403
    request = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}
    for shown, status in [("", 401), ("Bearer x", 401), (f"bearer {gateway.token}", 200)]:
        assert (
            httpx.post(gateway.url, json=request, headers={"Authorization": shown}).status_code
            == status
        )
    assert (
        alice.hnode("a2a", bob.reach, "--listen", "0.0.0.0:0", status=2)["error"]["code"] == "usage"
    )
    headers = {"Authorization": f"Bearer {gateway.token}", "Content-Type": "text/plain"}
    assert httpx.post(gateway.url, content="Hi", headers=headers).json()["error"]["code"] == -32005
    mailed = gateway.send("Nobody is there")[-1]
    assert bob.hnode("inbox")["handoffs"][0]["id"] in text(mailed)


@pytest.mark.parametrize("flags", [[], ["whole"]])
def test_a_contact_reaches_a_local_agent_and_a_stranger_does_not(nodes, relay, alice, bob, flags):
    serve_agent(bob, *flags)
    (alice.project / "notes.txt").write_text("Mind the tax.")
    reply = alice.hnode("input", bob.reach, "who", "--attach", "notes.txt")
    assert reply["text"].split()[1:] == [alice.address]
    assert [Path(it).read_text() for it in reply["files"]] == ["Mind the tax."]
    said = [
        ("choose", "Which colour?"),
        ("blue", "You chose blue."),
        ("message", "Just a message."),
    ]
    for words, due in said:
        assert alice.hnode("input", bob.reach, words, "--conversation", "c")["text"] == due
    assert alice.hnode("input", bob.reach, "fail", status=1)["error"]["code"] == "remote_failed"
    refused = nodes("stranger", relay).hnode("input", bob.reach, "who", status=1)
    assert refused["error"]["code"] == "not_permitted"


def test_between_two_gateways_ends_nothing_is_lost_and_no_caller_meets_another(
    nodes, relay, alice, bob
):
    serve_agent(bob)
    carol = nodes("carol", relay)
    bob.trust(carol)
    ours, theirs = Gateway(alice, bob.reach), Gateway(carol, bob.reach)
    sent = [
        {**PICTURE, "mediaType": "image/png"},
        {"data": {"n": 7}},
        {"url": "https://example.com/a"},
    ]
    task = ours.send("who", *sent, contextId="c", referenceTaskIds=["another"])[-1]
    context, caller = text(task).split()
    assert (caller, parts(task)[1:]) == (alice.address, sent)
    assert context not in text(theirs.send("who", contextId="c")[-1]) + text(
        theirs.send("who", contextId=context)[-1]
    )

    asking = ours.send("choose", contextId="c")[-1]
    assert (state(asking), text(asking)) == ("INPUT_REQUIRED", "Which colour?")
    assert "You chose" not in carol.hnode("input", bob.reach, "red", "--conversation", "c")["text"]
    assert text(ours.send("blue", taskId=asking["id"], contextId="c")[-1]) == "You chose blue."
    assert text(ours.send("fail")[-1]) == "Out of paper."
    assert "Just a message." in str(ours.send("message")[-1])
    assert state(ours.send("hang", cancel=True)[-1]) == "CANCELED"
    eventually((bob.project / "cancelled").exists)


def test_a_secret_in_two_events_of_the_agent_leaves_in_neither(alice, bob):
    serve_agent(bob)
    gateway, halves = Gateway(alice, bob.reach), f"{TOKEN[:20][::-1]} {TOKEN[20:][::-1]}"
    for between in "nothing", "news", "another", "bytes", "messages":
        events = gateway.send(f"spell {between} {halves}")
        assert (state(events[-1]), "reply_withheld" in text(events[-1])) == ("FAILED", True)
        assert not any(
            it in str(events) for it in [TOKEN[:9], base64.b64encode(TOKEN[:9].encode()).decode()]
        )
        assert state(gateway.send(f"spell {between} olleH dlrow")[-1]) == "COMPLETED"
    for between in "news", "another", "bytes":
        plain = alice.run(
            alice.binary, "input", bob.reach, f"spell {between} {halves}", "--stream", status=1
        )
        assert TOKEN[:9] not in plain.stdout
    assert not list(alice.hnode_home.glob("received/*/*"))


def test_the_size_of_a_request_and_the_ended_tasks_that_are_kept(alice, bob):
    (bob.hnode_home / "config.toml").write_text("[live]\ncalls_per_minute = 1000\n")
    bob.start("serve", "--respond-with", "cat")
    gateway = Gateway(alice, bob.reach)
    headers = {"Authorization": f"Bearer {gateway.token}", "A2A-Version": "1.0"}
    headers["Content-Type"] = "application/json"

    def post(method, size=0, **params):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return http.post(gateway.url, content=request.rjust(size), headers=headers)

    def send(size=0):
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
        return post("SendMessage", size, message=message)

    with httpx.Client(timeout=120) as http:
        first = send(10 << 20).json()["result"]["task"]
        assert text(first) == "Hi"
        assert send((10 << 20) + 1).status_code == 413
        for _ in range(99):
            send()
        assert "result" in post("GetTask", id=first["id"]).json()
        send()
        assert "error" in post("GetTask", id=first["id"]).json()
