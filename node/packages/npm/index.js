// Your own node. index.d.ts has the types and their documentation.

const { resolve } = require("node:path");
const { connection, paths, serve } = require("./calls.js");
const packaged = require("./program.js");
const { HnodeError, Process } = require("./rpc.js");

/** @import { Node as Declared, WithFiles } from "./index" */

/** The program that came with this package, or else the one on PATH. */
function findProgram() {
  try {
    return packaged();
  } catch {
    return "hnode";
  }
}

/** @implements {Declared} */
class Node {
  #flags;
  #program;
  /** @type {InstanceType<typeof Process> | undefined} */
  #running;

  /** @param {{ home?: string, program?: string }} [options] */
  constructor({ home, program } = {}) {
    this.#flags = home ? [`--home=${resolve(home)}`] : [];
    this.#program = program;
  }

  /** @type {Declared["connect"]} */
  connect = (who, options) => connection(() => this.#process(), who, options?.conversation);
  /** @type {Declared["host"]} */
  host = (handler, options = {}) => serve(this.#process(), handler, options);
  /** @type {Declared["address"]} */
  address = async () => (await this.#call("me", {})).address;

  /** @type {Declared["draft"]} */
  draft = (to, task, { files, session, withCode, redact } = {}) => {
    const source = { session, cwd: resolve(), with_code: withCode, redact };
    return this.#call("draft", { to, task, files: paths(files), ...source });
  };
  /** @type {Declared["send"]} */
  send = ({ draft, approval }) => this.#call("send", { draft, approval });
  /** @type {Declared["inbox"]} */
  inbox = async (options) => (await this.#call("list", { ...options })).handoffs;
  /** @type {Declared["sent"]} */
  sent = async (options) => (await this.#call("list", { ...options, sent: true })).handoffs;
  /** @type {Declared["show"]} */
  show = (id) => this.#call("show", { id });
  /** @type {Declared["status"]} */
  status = (id) => this.#call("status", { id });

  accept = this.#saying("accept");
  decline = this.#saying("decline");
  withdraw = this.#saying("withdraw");
  ask = this.#saying("ask");
  answer = this.#saying("answer");
  done = this.#saying("done");

  /** @type {Declared["wait"]} */
  wait = (id, { timeout, signal } = {}) => this.#call("wait", { id, timeout }, signal);

  /** @param {{ signal?: AbortSignal }} [options] */
  async *watch({ signal } = {}) {
    for await (const [, { id, why }] of this.#process().events("watch", {}, signal)) {
      yield { id, why };
    }
  }

  async close() {
    const running = this.#running;
    this.#running = undefined;
    await running?.close();
  }

  /**
   * @param {string} action
   * @returns {(id: string, text?: string, options?: WithFiles) => ReturnType<Declared["status"]>}
   */
  #saying(action) {
    return (id, text, options) =>
      this.#call("say", { ...options, id, action, text, files: paths(options?.files) });
  }

  /** @type {InstanceType<typeof Process>["call"]} */
  #call = async (method, params, signal) => this.#process().call(method, params, signal);

  #process() {
    if (!this.#running || this.#running.death) {
      this.#running = new Process(this.#program ?? findProgram(), this.#flags);
    }
    return this.#running;
  }
}

const { connect, host } = new Node();

module.exports = { HnodeError, Node, connect, host };
