"""An agent on the official a2a-sdk. The first word of a message says what it does."""

import asyncio
import json
import socket
import sys
from pathlib import Path

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from starlette.applications import Starlette


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        message = context.message
        assert message
        task = context.current_task or new_task_from_user_message(message)
        update = TaskUpdater(event_queue, task.id, task.context_id)
        word, *rest = context.get_user_input().split()

        def says(text: str) -> list[Part]:
            return [Part(text=text)]

        if word == "message":
            await event_queue.enqueue_event(update.new_agent_message(says("Just a message.")))
            return
        if context.current_task:
            await update.complete(update.new_agent_message(says(f"You chose {word}.")))
            return
        await event_queue.enqueue_event(task)
        await update.start_work(
            update.new_agent_message(says("Thinking\n" if "messages" in rest else "Thinking"))
        )
        if word == "choose":
            await update.requires_input(update.new_agent_message(says("Which colour?")))
        elif word == "fail":
            await update.failed(update.new_agent_message(says("Out of paper.")))
        elif word == "hang":
            await update.add_artifact(says("Begun.\n"))
            await asyncio.sleep(600)
        elif word == "spell":
            between, *halves = rest
            for number, half in enumerate(it[::-1] for it in halves):
                chunk = Part(raw=half.encode()) if between == "bytes" else Part(text=half)
                if between == "messages":
                    await update.start_work(update.new_agent_message([chunk]))
                    continue
                await update.add_artifact([chunk], "spelt", append=number > 0)
                if between == "news":
                    await update.start_work(update.new_agent_message(says(" More")))
                elif between == "another":
                    await update.add_artifact(says(" Other "), "other", append=number > 0)
                await asyncio.sleep(0.05)
            await update.complete()
        else:
            known = [task.context_id, context.metadata["hnodeCaller"], *message.reference_task_ids]
            await update.add_artifact(says(" ".join(known)))
            files = [part for part in message.parts if not part.text]
            if files:
                await update.add_artifact(files)
            await update.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        Path("cancelled").touch()
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


def main(agent: AgentExecutor) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    # As an agent in a container would, it names an address that its callers cannot use.
    named = AgentInterface(
        url="http://agent:1/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
    )
    card = AgentCard(
        name="Test agent",
        description="Does what it is told.",
        version="1",
        supported_interfaces=[named],
        default_input_modes=["*/*"],
        default_output_modes=["*/*"],
        skills=[AgentSkill(id="any", name="Any", description="Any.", tags=["test"])],
        capabilities=AgentCapabilities(streaming="whole" not in sys.argv),
    )
    handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
    routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
    print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning")).run([listener])


if __name__ == "__main__":
    main(Agent())
