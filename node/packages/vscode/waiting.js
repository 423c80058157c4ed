// What waits: the list, the count in the status bar, and a notice of each arrival.

const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");
const { call, start } = require("./hnode.js");
const { codeOf, inWords } = require("./problems.js");
const { author, line, who } = require("./text.js");

/** @typedef {{ id: string, why: string, task: string, verified: boolean, peer: import("./text.js").Person }} Row */

/** For each reason to wait: our words before the other party's name, and an icon. */
const REASONS = new Map([
  ["offer", ["A handoff from", "inbox"]],
  ["question", ["A question from", "question"]],
  ["answer", ["An answer from", "comment"]],
  ["result", ["A result from", "checklist"]],
  ["undelivered", ["Not delivered to", "warning"]],
]);
const UNKNOWN_REASON = ["News from", "bell"];
/** The view has words and buttons of its own for these. */
const WELCOMED = ["no_program", "no_node"];
/** The pause before hnode is started again doubles up to this, in milliseconds. */
const LONGEST_PAUSE = 30_000;

/** None of the sender's words, since a notice speaks with the editor's voice. @param {Row} row */
function about({ why, peer, verified }) {
  return `${(REASONS.get(why) ?? UNKNOWN_REASON)[0]} ${verified ? who(peer) : author(peer)}`;
}

class Waiting {
  /** @type {Row[]} */
  #rows = [];
  /** @type {vscode.TreeItem[]} */
  #items = [];
  #changed = new vscode.EventEmitter();
  #following = new AbortController();
  #status = vscode.window.createStatusBarItem("waiting", vscode.StatusBarAlignment.Left);
  #view = vscode.window.createTreeView("hnode.waiting", {
    treeDataProvider: {
      onDidChangeTreeData: this.#changed.event,
      getChildren: () => this.#items,
      getTreeItem: (/** @type {vscode.TreeItem} */ item) => item,
    },
  });

  constructor() {
    this.#status.name = "hnode";
    this.#status.command = "hnode.waiting.focus";
    this.restart();
  }

  restart() {
    this.#following.abort();
    this.#following = new AbortController();
    void this.#follow(this.#following.signal);
  }

  dispose() {
    this.#following.abort();
    this.#status.dispose();
    this.#view.dispose();
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    for (let pause = 1000; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      let child;
      try {
        child = start();
        for await (const [kind, event] of child.events("watch", { changes: true }, signal)) {
          const isIt = (/** @type {Row} */ row) => row.id === event.id && row.why === event.why;
          if (!this.#rows.some(isIt)) this.#list(await call("waiting"));
          const arrived = kind === "arrival" && this.#rows.find(isIt);
          if (arrived) void announce(arrived);
          pause = 1000;
        }
      } catch (error) {
        if (!signal.aborted) this.#fail(error);
      }
      void child?.close();
      await sleep(pause, null, { signal }).catch(() => {});
    }
  }

  /** @param {{ waiting: Row[], total: number, requests: number }} listing */
  #list({ waiting, total, requests }) {
    const [items, more] = [waiting.map(itemOf), total - waiting.length];
    if (more) items.push(pageItem(`Older handoffs: ${more}`, "ellipsis"));
    if (requests) items.push(pageItem(`Strangers who want in: ${requests}`, "person-add"));
    this.#rows = waiting;
    this.#draw(items, `$(inbox) ${total}`, `hnode: ${total} waiting`, "");
    this.#view.badge = { value: total, tooltip: `${total} waiting` };
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#rows = [];
    this.#draw([], "$(warning) hnode", inWords(error), codeOf(error));
    this.#view.badge = { value: 0, tooltip: "" };
  }

  /** @param {vscode.TreeItem[]} items @param {string} short @param {string} words @param {string} problem */
  #draw(items, short, words, problem) {
    this.#items = items;
    this.#changed.fire(undefined);
    this.#view.message = problem && !WELCOMED.includes(problem) ? words : "";
    this.#status.text = short;
    this.#status.tooltip = words;
    this.#status.accessibilityInformation = { label: words };
    this.#status.show();
    void vscode.commands.executeCommand("setContext", "hnode.problem", problem);
  }
}

/** The sender stands first, where no long task can push it out of sight. @param {Row} row @returns {vscode.TreeItem} */
function itemOf(row) {
  return {
    id: `${row.id} ${row.why}`,
    label: about(row),
    description: line(row.task),
    tooltip: `${about(row)}: ${line(row.task)}`,
    iconPath: new vscode.ThemeIcon((REASONS.get(row.why) ?? UNKNOWN_REASON)[1]),
    command: { title: "Show", command: "hnode.show", arguments: [row.id] },
  };
}

/** @param {string} label @param {string} icon @returns {vscode.TreeItem} */
function pageItem(label, icon) {
  const command = { title: "Open the Page", command: "hnode.page" };
  return { label, tooltip: command.title, iconPath: new vscode.ThemeIcon(icon), command };
}

/** @param {Row} row */
async function announce(row) {
  if (await vscode.window.showInformationMessage(`${about(row)}.`, "Show")) {
    await vscode.commands.executeCommand("hnode.show", row.id);
  }
}

module.exports = { Waiting };
