// Calling another node, and answering calls.

const { randomBytes } = require("node:crypto");
const { resolve } = require("node:path");
const { setImmediate } = require("node:timers/promises");

/** @import { Answer, Connection, Handler, HostOptions, InputOptions, Piece, Reply } from "./index" */
/** @typedef {InstanceType<typeof import("./rpc.js").Process>} Process */

/** The child stays in the folder where it started. @param {string | string[]} [files] */
const paths = (files = []) => [files].flat().map((file) => resolve(file));

/**
 * @param {() => Process} process @param {string} to @param {string} [resumed]
 * @returns {Connection}
 */
function connection(process, to, resumed) {
  const conversation = resumed ?? randomBytes(8).toString("hex");
  /** @param {string} text @param {InputOptions} options @param {boolean} stream */
  function params(text, { files, timeout }, stream) {
    const fallback = resumed === undefined;
    return { to, conversation, fallback, text, files: paths(files), timeout, stream };
  }
  /** @param {Reply & { address: string }} reply */
  function learn(reply) {
    to = reply.address;
    return reply;
  }
  return {
    conversation,
    async input(text, options = {}) {
      return learn(await process().call("input", params(text, options, false), options.signal));
    },
    stream(text, options = {}) {
      /** @type {Reply | undefined} */
      let whole;
      let isRead = false;
      const pieces = (async function* () {
        const events = process().events("input", params(text, options, true), options.signal);
        for await (const [kind, value] of events) {
          if (kind === "piece") yield value.text;
          else whole = learn(value);
        }
      })();
      return {
        [Symbol.asyncIterator]() {
          if (isRead)
            throw new Error("a stream is read once; another loop would make the call again");
          isRead = true;
          return pieces;
        },
        get reply() {
          if (whole) return whole;
          throw new Error("the reply is whole only after a loop has read the stream to its end");
        },
      };
    },
  };
}

/** @param {Process} process @param {Handler} handler @param {HostOptions} options */
async function serve(process, handler, { listen, ready, signal }) {
  /** @type {Map<number, AbortController>} */
  const running = new Map();
  try {
    for await (const [kind, value] of process.events("host", { listen }, signal)) {
      const { call, caller, conversation, text, files, address } = value;
      if (kind === "serving") ready?.({ address, listen: value.listen });
      if (kind === "cancelled") running.get(call)?.abort();
      if (kind !== "call") continue;
      const stop = new AbortController();
      running.set(call, stop);
      const answer = async () =>
        handler({ text, caller, conversation, files, signal: stop.signal });
      answer()
        .then((it) => reply(process, call, it, stop.signal))
        .catch((error) => {
          if (!stop.signal.aborted)
            console.error(`hnode: the handler failed on a call from ${caller}:`, error);
          process.notify("reply", { call, error: String(error) });
        })
        .finally(() => running.delete(call));
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    for (const stop of running.values()) stop.abort();
  }
}

/** @param {Process} process @param {number} call @param {Answer} answer @param {AbortSignal} signal */
async function reply(process, call, answer, signal) {
  const text = typeof answer === "string" ? answer : "";
  const isMany = Symbol.iterator in Object(answer) || Symbol.asyncIterator in Object(answer);
  // A string that is cut by index may end in half an emoji, which waits for its other half.
  let half = "";
  const pieces = text || answer === undefined || answer === null ? [] : isMany ? answer : [answer];
  for await (const piece of /** @type {AsyncIterable<Piece>} */ (pieces)) {
    if (typeof piece === "string") {
      const whole = half + piece;
      half = whole.match(/[\ud800-\udbff]$/)?.[0] ?? "";
      process.notify("reply", { call, text: whole.slice(0, whole.length - half.length) });
      // A handler that never waits must still hear that its call has ended.
      await setImmediate();
    } else if (typeof piece?.file === "string") {
      await process.call("attach", { call, file: resolve(piece.file) });
    } else {
      throw new TypeError("a handler gives a string or { file: path }, or yields those");
    }
    if (signal.aborted) return;
  }
  process.notify("reply", { call, text: half + text, done: true });
}

module.exports = { connection, paths, serve };
