// A program on the TypeScript package: `talk host`, or `talk WHO FILE`. `talk.py` is its twin.

import { strictEqual } from "node:assert";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Call, connect, host, type Piece } from "hnode";

const turns = new Map<string, number>();

async function* count(call: Call): AsyncGenerator<Piece> {
  turns.set(call.conversation, (turns.get(call.conversation) ?? 0) + 1);
  yield `Turn ${turns.get(call.conversation)}.\n`;
  while (!existsSync(call.text)) await setTimeout(20);
  for (const file of call.files) {
    writeFileSync("shouted.txt", readFileSync(file, "utf8").toUpperCase());
    yield `Read ${basename(file)}.\n`;
    yield { file: "shouted.txt" };
  }
  yield "Bye.";
}

async function talk(who: string, file: string): Promise<void> {
  const connection = connect(who);
  for (const turn of [0, 1, 2]) {
    const heard = resolve(`heard-${turn}`);
    const stream = connection.stream(heard, { files: turn === 1 ? [file] : [] });
    const pieces: string[] = [];
    for await (const piece of stream) {
      pieces.push(piece);
      writeFileSync(heard, "");
    }
    strictEqual(pieces.join(""), stream.reply.text);
    const files = stream.reply.files.map((it) => [basename(it), readFileSync(it, "utf8")]);
    console.log(JSON.stringify({ first: pieces[0], text: stream.reply.text, files }));
  }
}

const [who, file] = process.argv.slice(2);
await (who === "host"
  ? host(count, { ready: (it) => console.log(JSON.stringify(it)) })
  : talk(who, file));
