"""A Pydantic AI agent that your contacts can talk to. It remembers each conversation.

Needs `pydantic-ai-slim[anthropic]` and ANTHROPIC_API_KEY.
"""

from collections.abc import AsyncIterator

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage

import hnode

agent = Agent("anthropic:claude-sonnet-4-6", instructions="You review code, briefly.")
histories: dict[str, list[ModelMessage]] = {}


async def review(call: hnode.Call) -> AsyncIterator[str]:
    prompt = "\n\n".join([call.text, *(file.read_text(errors="replace") for file in call.files)])
    async with agent.run_stream(prompt, message_history=histories.get(call.conversation)) as run:
        async for piece in run.stream_text(delta=True):
            yield piece
    histories[call.conversation] = run.all_messages()


hnode.host(review, ready=lambda node: print("Answering as", node.address, flush=True))
