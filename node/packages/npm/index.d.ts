/**
 * Call other people's agents, answer them, and hand work over, through your hnode.
 *
 * All rules, keys and checks are in the `hnode` program, which this package starts and talks to.
 */

/** Begins a conversation through the node that the `hnode` command uses. */
export const connect: Node["connect"];
/** Answers your contacts' calls to that node. */
export const host: Node["host"];

/** The codes that a program is most likely to act on. */
export type ErrorCode =
  | "cancelled"
  | "connection_lost"
  | "needs_person"
  | "no_route"
  | "node_exited"
  | "not_found"
  | "not_permitted"
  | "peer_too_old"
  | "remote_failed"
  | "reply_withheld"
  | "secret_found"
  | "slow_down"
  | "timeout"
  | "too_large"
  | (string & {});

/** A refusal or a failure. */
export class HnodeError extends Error {
  constructor(message: string, data: { code: ErrorCode; next: string });
  /** A stable word. */
  readonly code: ErrorCode;
  /** A command that helps. */
  readonly next: string;
  /** More for a program to go by, such as the `findings` of the secret check. */
  readonly data: Record<string, unknown>;
}

/** Aborting cancels the request, and stops a responder that works on it. */
export interface Cancellable {
  signal?: AbortSignal;
}

export interface WithFiles {
  /** Paths. */
  files?: string[];
}

export interface InputOptions extends Cancellable, WithFiles {
  /** In seconds; 300 by default. */
  timeout?: number;
}

/** What came of a call. */
export interface Reply {
  /** The answer, which is somebody else's text. With an `id`, a sentence that says why there is none. */
  text: string;
  /** The paths of the files that came with it. They are kept for 30 days. */
  files: string[];
  /** Null if no responder answered, or the other node is too old for conversations. */
  conversation: string | null;
  /** The handoff that the text became, if no responder answered it. */
  id: string | null;
}

/** The text of a reply in pieces. The call is made when the loop begins; leaving it cancels the call. */
export interface Stream extends AsyncIterable<string> {
  /** The whole reply, once the loop has ended. */
  readonly reply: Reply;
}

/** A conversation with another node. Nothing happens before its first call. */
export interface Connection {
  /** Give this to `connect` to go on from another process. */
  readonly conversation: string;
  /** Sends a text, and waits for the whole answer. A call is never repeated. */
  input(text: string, options?: InputOptions): Promise<Reply>;
  stream(text: string, options?: InputOptions): Stream;
}

/** A contact's call. */
export interface Call {
  /** Somebody else's text. */
  text: string;
  /** The caller's verified address. */
  caller: string;
  /** The same for all calls of one conversation, and for no other caller's. */
  conversation: string;
  /** Paths of files that are deleted when the call ends. */
  files: string[];
  /** Aborted when the caller has given up. */
  signal: AbortSignal;
}

/** Text, or the path of a file. */
export type Piece = string | { file: string };
export type Answer = Piece | Iterable<Piece> | AsyncIterable<Piece> | null | undefined;
/** Returns its reply, or yields it in pieces. */
export type Handler = (call: Call) => Answer | Promise<Answer>;

export interface HostOptions extends Cancellable {
  /** `HOST:PORT`; by default all interfaces, at the port used last. */
  listen?: string;
  /** Called once calls can come. */
  ready?: (serving: { address: string; listen: string }) => void;
}

export interface DraftOptions extends WithFiles {
  /** An agent session's id, or `latest`. By default the brief is the task alone. */
  session?: string;
  /** Also carry what that session's repository has not pushed. */
  withCode?: boolean;
  /** Replace the secrets that are found. */
  redact?: boolean;
}

/** A handoff that has not been sent. */
export interface Draft {
  draft: string;
  /** Exactly what would leave, for a person to read before `send`. */
  text: string;
  /** Names that text. A draft that has changed since is not sent. */
  approval: string;
}

/** Where a handoff stands. */
export interface Handoff {
  id: string;
  task: string;
  from: string;
  to: string;
  /** `offered`, `in_progress`, `done`, `declined` and so on. */
  work: string;
  /** `queued`, `stored`, `delivered`, `read` and so on. */
  delivery: string;
}

/** A handoff with its thread. */
export interface Status extends Handoff {
  events: { kind: string; from: string; text: string; question: number | null; files: string[] }[];
}

/** A handoff with what it says. */
export interface Brief extends Handoff {
  /** Markdown, between marks that tell a model that it is somebody else's text. */
  text: string;
  files: string[];
}

export interface Arrival {
  /** The handoff's. */
  id: string;
  why: "offer" | "question" | "answer" | "result" | "undelivered";
}

export interface ListOptions {
  /** Words that each must have. */
  search?: string;
  /** 50 by default; 0 means all. */
  limit?: number;
}

/** Your own node. It keeps this process alive only while a request is under way. */
export class Node {
  /** By default the folder is that of the `hnode` command, and the program is this package's. */
  constructor(options?: { home?: string; program?: string });
  /** Begins a conversation with a saved name or an address, or goes on with an earlier one. */
  connect(who: string, options?: { conversation?: string }): Connection;
  /** Answers your contacts' calls with `handler`, until the signal aborts. No other call reaches it. */
  host(handler: Handler, options?: HostOptions): Promise<void>;
  /** What others call this node. */
  address(): Promise<string>;
  /** Drafts a handoff, and sends nothing. */
  draft(to: string, task: string, options?: DraftOptions): Promise<Draft>;
  /** Sends a draft whose text your user has approved. Sending it twice makes one handoff. */
  send(draft: Draft): Promise<Status>;
  /** Fetches mail, and lists the handoffs that you have received, newest first. */
  inbox(options?: ListOptions): Promise<Handoff[]>;
  /** The same for those that you have sent. */
  sent(options?: ListOptions): Promise<Handoff[]>;
  /** Reads a handoff. Its sender learns that it was read. */
  show(id: string): Promise<Brief>;
  /** Fetches mail, and gives a handoff with its thread. */
  status(id: string): Promise<Status>;
  accept(id: string, text?: string): Promise<Status>;
  decline(id: string, text?: string): Promise<Status>;
  withdraw(id: string, text?: string): Promise<Status>;
  ask(id: string, text: string, options?: WithFiles): Promise<Status>;
  /** Answers the question with that number, or else the oldest that is open. */
  answer(id: string, text: string, options?: WithFiles & { question?: number }): Promise<Status>;
  done(id: string, text?: string, options?: WithFiles): Promise<Status>;
  /**
   * Waits for words in a handoff that `status` has not given, or for the end of its work. With no
   * `id`, waits for anything that `inbox` has not listed. False if the seconds of `timeout` ran out.
   */
  wait(id?: string, options?: Cancellable & { timeout?: number }): Promise<boolean>;
  /** Yields each thing that arrives once the loop has begun. */
  watch(options?: Cancellable): AsyncIterable<Arrival>;
  /** Cancels what is under way, and ends the child process. */
  close(): Promise<void>;
}
