// The child process `hnode rpc`, and requests to it. The VS Code extension is packed with this too.

const { spawn } = require("node:child_process");
const { EventEmitter, on } = require("node:events");
const { createInterface } = require("node:readline");

/** @typedef {import("node:net").Socket} Pipe */
/** @typedef {ReturnType<typeof JSON.parse>} Json */

class HnodeError extends Error {
  /** @param {string} message @param {{ code: string, next: string }} data */
  constructor(message, data) {
    super(`${message}\nNext: ${data.next}`);
    this.name = "HnodeError";
    this.code = data.code;
    this.next = data.next;
    this.data = data;
  }
}

/** One child. It ends when its input does, and so with this process. */
class Process {
  /** @type {Map<number, EventEmitter>} */
  #waiting = new Map();
  #requests = 0;
  #child;
  #ended;
  /** @type {HnodeError | undefined} */
  death;

  /** @param {string} program @param {string[]} flags @param {string} [cwd] */
  constructor(program, flags, cwd) {
    // Apart from the terminal, so that Ctrl-C is this process's to handle.
    this.#child = spawn(program, ["--json", "rpc", ...flags], {
      cwd,
      stdio: ["pipe", "pipe", "inherit"],
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    // If the child has gone, `close` says so.
    this.#child.stdin.on("error", () => {});
    const lines = createInterface({ input: this.#child.stdout });
    lines.on("line", (line) => this.#take(line));
    this.#ended = new Promise((resolve) => {
      const end = (/** @type {string} */ why, next = "hnode doctor") => {
        this.death ??= new HnodeError(why, { code: "node_exited", next });
        for (const events of this.#waiting.values()) events.emit("event", "error", this.death);
        resolve(undefined);
      };
      this.#child.on("error", ({ message }) => {
        end(
          `cannot start ${program}: ${message}. Install hnode's package for this system, which holds it`,
          "npm ls hnode",
        );
      });
      this.#child.on("close", (status, signal) => {
        end(`the hnode program ended with ${signal ?? `status ${status}`}`);
      });
    });
  }

  async close() {
    for (const request of this.#waiting.keys()) this.notify("cancel", { request });
    this.#waiting.set(0, new EventEmitter());
    this.#holdWhileBusy();
    this.#child.stdin.end();
    await this.#ended;
  }

  /** @param {string} method @param {object} params @param {number} [id] */
  notify(method, params, id) {
    // Half an emoji, as in a text that was cut, is no JSON that the node reads.
    const sound = (/** @type {string} */ _, /** @type {unknown} */ value) =>
      typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params }, sound)}\n`);
  }

  /**
   * The notifications of a request, and then its `result`. Leaving early cancels it.
   * @param {string} method @param {object} params @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<[string, Json]>}
   */
  async *events(method, params, signal) {
    const [request, emitter] = [++this.#requests, new EventEmitter()];
    const arrived = on(emitter, "event");
    const cancel = () => this.#waiting.has(request) && this.notify("cancel", { request });
    if (signal?.aborted) {
      throw new HnodeError("the request was cancelled", {
        code: "cancelled",
        next: "hnode status",
      });
    }
    try {
      this.#waiting.set(request, emitter);
      this.#holdWhileBusy();
      this.notify(method, params, request);
      signal?.addEventListener("abort", cancel);
      for await (const [kind, value] of arrived) {
        if (kind === "error") throw value;
        yield [kind, value];
        if (kind === "result") return;
      }
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
      this.#waiting.delete(request);
      this.#holdWhileBusy();
    }
  }

  /** @param {string} method @param {object} params @param {AbortSignal} [signal] @returns {Promise<Json>} */
  async call(method, params, signal) {
    for await (const [kind, value] of this.events(method, params, signal)) {
      if (kind === "result") return value;
    }
  }

  /** @param {string} line */
  #take(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      // It was killed in the middle of a line, or is some other program.
      this.#child.kill();
      return;
    }
    const { id, method, params, result, error, next } = message;
    if (method) {
      this.#waiting.get(params.request)?.emit("event", method, params);
    } else if (id === undefined && error.code === "usage") {
      const said = "the hnode program is older than this package; upgrade it";
      this.death = new HnodeError(said, { code: "node_exited", next: "hnode --version" });
    } else if (id === undefined) {
      // The program could not open the node.
      this.death = new HnodeError(error.message, { code: error.code, next });
    } else {
      const event = error
        ? ["error", new HnodeError(error.message, error.data)]
        : ["result", result];
      this.#waiting.get(id)?.emit("event", ...event);
      this.#waiting.delete(id);
    }
  }

  #holdWhileBusy() {
    const pipes = /** @type {Pipe[]} */ ([this.#child.stdin, this.#child.stdout]);
    for (const it of [this.#child, ...pipes]) it[this.#waiting.size ? "ref" : "unref"]?.();
  }
}

module.exports = { HnodeError, Process };
