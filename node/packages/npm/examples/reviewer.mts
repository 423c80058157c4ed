// An agent of the AI SDK that your contacts can talk to. It remembers each conversation.
// Needs `ai`, `@ai-sdk/anthropic` and ANTHROPIC_API_KEY.

import { readFile } from "node:fs/promises";
import { anthropic } from "@ai-sdk/anthropic";
import { type ModelMessage, ToolLoopAgent } from "ai";
import { host } from "hnode";

const agent = new ToolLoopAgent({
  model: anthropic("claude-sonnet-4-6"),
  instructions: "You review code, briefly.",
});
const histories = new Map<string, ModelMessage[]>();

await host(
  async function* (call) {
    const files = await Promise.all(call.files.map((file) => readFile(file, "utf8")));
    const said: ModelMessage = { role: "user", content: [call.text, ...files].join("\n\n") };
    const messages = [...(histories.get(call.conversation) ?? []), said];
    const run = await agent.stream({ messages, abortSignal: call.signal });
    yield* run.textStream;
    histories.set(call.conversation, [...messages, ...(await run.response).messages]);
  },
  { ready: ({ address }) => console.log("Answering as", address) },
);
