// Showing a handoff with its thread, and replying to it.

const vscode = require("vscode");
const documents = require("./documents.js");
const { busy, call, inTerminal, pickProject } = require("./hnode.js");
const { author, date, line, quoted, warned, who } = require("./text.js");

/** @typedef {import("./hnode.js").Json} Json */

/** What can be said, where the node allows it. Those with a `prompt` take words. */
const REPLIES = [
  { action: "accept", label: "Accept and open in an agent", opens: true },
  { action: "accept", label: "Accept" },
  { action: "decline", label: "Decline", prompt: "Your reason, if you want to give one" },
  { action: "answer", label: "Answer", prompt: "Your answer to the oldest open question" },
  { action: "ask", label: "Ask a question", prompt: "Your question" },
  { action: "done", label: "Report it done", prompt: "What came of it" },
  { action: "withdraw", label: "Withdraw" },
];
/** How many of the newest handoffs, received and sent, there are to pick from. */
const LISTED = 200;

/** @param {unknown} given An id, or else the user picks. */
async function show(given) {
  const id = typeof given === "string" ? given : await pick();
  if (id) await documents.show(documents.uriOf("handoff", id.slice(0, 12), id), await read(id));
}

/** @param {unknown} given */
async function reply(given) {
  const uri = documents.meant(given);
  const id = uri && documents.kindOf(uri) === "handoff" ? uri.query : await pick();
  if (!id) return;
  const { actions, peer } = await busy("Reading the handoff", "show", { id });
  const [title, replies] = [
    `Reply to ${who(peer)}`,
    REPLIES.filter((it) => actions.includes(it.action)),
  ];
  const chosen = await vscode.window.showQuickPick(replies, { title });
  if (!chosen) return;
  const { action, prompt, opens } = chosen;
  if (opens) {
    const folder = await pickProject();
    return folder && inTerminal(["open", id], folder);
  }
  const text = prompt
    ? await vscode.window.showInputBox({ title, prompt, ignoreFocusOut: true })
    : "";
  if (text === undefined) return;
  const status = await busy("Sending", "say", { id, action, text });
  warnIfUnsent(status);
  showWarnings(status);
  await show(id);
}

/** @param {Json} answer */
function showWarnings({ warnings }) {
  for (const warning of warnings) void vscode.window.showWarningMessage(line(warning, 900));
}

/** Tells of something that has not left or not arrived, and says whether it did so. @param {Json} status */
function warnIfUnsent({ peer, queued, undelivered, problem, file, events }) {
  const why = problem ? ` Last try: ${line(problem, 600)}` : "";
  // An acceptance is not mailed.
  const isInFile = file && events.at(-1)?.kind !== "accept";
  const trouble =
    (undelivered && `Not delivered to ${who(peer)}.${why}`) ||
    (queued &&
      `Kept in the outbox for ${who(peer)}, and tried again while this window is open.${why}`) ||
    (isInFile && `Not sent yet. Send this file with your mail program: ${line(file, 600)}`);
  if (trouble) void vscode.window.showWarningMessage(trouble);
  return Boolean(trouble);
}

async function pick() {
  const { handoffs } = await call("recent", { limit: LISTED });
  if (!handoffs.length)
    return void vscode.window.showInformationMessage("There are no handoffs yet.");
  // VS Code shows a description as Markdown when the pointer rests on it, so the task is in the label.
  /** @type {(vscode.QuickPickItem & { id: string })[]} */
  const items = handoffs.map((/** @type {Json} */ it) => ({
    id: it.id,
    label: `${party(it)}: ${line(it.task)}`,
    description: `${it.work}, ${date(it.time)}`,
  }));
  return (await vscode.window.showQuickPick(items, { title: "Which handoff?" }))?.id;
}

/** @param {Json} handoff */
function party({ from, peer }) {
  return from === peer.address ? `From ${author(peer)}` : `To ${who(peer)}`;
}

/** The whole document. Its thread then counts as seen, and its sender learns that it was read. @param {string} id */
async function read(id) {
  const { text, code, files, warnings } = await busy("Reading the handoff", "show", { id });
  const [status, me] = await Promise.all([
    busy("Reading its thread", "status", { id }),
    call("me"),
  ]);
  const head =
    `${party(status)}, ${date(status.time)}\n` +
    `Address:  ${line(status.peer.address)}\nWork:     ${status.work}\nDelivery: ${status.delivery}\n` +
    warned([...warnings, ...(status.problem ? [status.problem] : [])]) +
    carried(code, files);
  const people = [status.peer, ...status.recipients];
  const events = status.events.map((/** @type {Json} */ event) => {
    const person = people.find((it) => it.address === event.from) ?? { address: event.from };
    const by = event.from === me.address ? "you" : author(person);
    const heading = [event.kind, event.question].join(" ").trim();
    const words = event.text && `${quoted(event.text)}\n`;
    return `${date(event.time)}, ${by}: ${heading}\n${words}${carried(event.code, event.files)}`;
  });
  return [head, ...events, text].join("\n");
}

/** @param {string} code @param {string[]} files */
function carried(code, files) {
  const saved = files.map((file) => `File:     ${line(file, Infinity)}\n`).join("");
  return saved + (code && `Code:\n${quoted(code.trimEnd())}\n`);
}

module.exports = { reply, show, showWarnings, warnIfUnsent };
