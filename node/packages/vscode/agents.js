// The agents that have worked in the open folders, and taking over from one.

const { basename } = require("node:path");
const vscode = require("vscode");
const documents = require("./documents.js");
const { busy, call, projects, requireTrust } = require("./hnode.js");
const { inWords } = require("./problems.js");
const { date, line, warned, who } = require("./text.js");

/**
 * @typedef {object} Agent
 * @prop {string} id
 * @prop {string} session
 * @prop {string} client
 * @prop {string} state
 * @prop {number} time
 * @prop {string} task
 * @prop {import("./text.js").Person | null} from The teammate who shares it.
 * @prop {string} folder
 */

/** How often the list is read again while it is in sight, in milliseconds. */
const EVERY = 30_000;

/** Newest first. @param {string[]} folders @returns {Promise<Agent[]>} */
async function agentsIn(folders) {
  const lists = folders.map(async (folder) => {
    const { agents } = await call("agents", {}, folder);
    return agents.map((/** @type {Agent} */ agent) => ({ ...agent, folder }));
  });
  return (await Promise.all(lists)).flat().sort((a, b) => b.time - a.time);
}

/** @param {Agent} agent */
function heading({ client, from, state, folder }) {
  const place = projects().length > 1 ? ` in ${basename(folder)}` : "";
  return line(`${from ? `${who(from)}'s ` : ""}${client}${place}, ${state}`);
}

/** A teammate's words are in the label, since a picker shows the rest as Markdown. @param {Agent} agent */
function choiceOf(agent) {
  return { label: `${heading(agent)}: ${line(agent.task)}`, detail: date(agent.time), agent };
}

class Agents {
  #changed = new vscode.EventEmitter();
  #view = vscode.window.createTreeView("hnode.agents", {
    treeDataProvider: {
      onDidChangeTreeData: this.#changed.event,
      getChildren: () => this.#read(),
      getTreeItem: itemOf,
    },
  });
  #timer = setInterval(() => this.refresh(), EVERY);

  constructor() {
    this.#view.onDidChangeVisibility(() => this.refresh());
  }

  refresh() {
    if (this.#view.visible) this.#changed.fire(undefined);
  }

  dispose() {
    clearInterval(this.#timer);
    this.#view.dispose();
  }

  /** @returns {Promise<Agent[]>} */
  async #read() {
    try {
      const agents = await agentsIn(projects());
      this.#view.message = "";
      return agents;
    } catch (error) {
      this.#view.message = inWords(error);
      return [];
    }
  }
}

/** @param {Agent} agent @returns {vscode.TreeItem} */
function itemOf(agent) {
  return {
    id: `${agent.folder} ${agent.id}`,
    label: heading(agent),
    description: line(agent.task),
    tooltip: `${date(agent.time)}: ${line(agent.task)}`,
    iconPath: new vscode.ThemeIcon(agent.state === "active" ? "play-circle" : "history"),
    contextValue: agent.from ? "shared" : "own",
  };
}

/** @param {Agent} [given] The row that was clicked, or else the user picks. */
async function takeOver(given) {
  const agent = given ?? (await pick());
  if (!agent) return;
  const { id, folder } = agent;
  const { ref, text, warnings } = await busy("Taking over", "takeover", { agent: id }, folder);
  const head =
    `The next agent that you start in ${line(folder, Infinity)} gets this, through the hooks of \`hnode setup\`.\n` +
    `To give it to one that is running, say: Take over ${ref} with get_handoff.\n`;
  const uri = documents.uriOf("takeover", `Takeover ${ref.split("/").pop().slice(0, 12)}`, ref);
  await documents.show(uri, `${head}${warned(warnings)}\n${text}`);
}

async function pick() {
  requireTrust();
  const items = (await agentsIn(projects())).map(choiceOf);
  if (items.length) {
    return (await vscode.window.showQuickPick(items, { title: "Take over whose work?" }))?.agent;
  }
  void vscode.window.showInformationMessage(
    projects().length
      ? "No agent has worked in this project yet."
      : "Open the project's folder first.",
  );
}

module.exports = { Agents, agentsIn, choiceOf, takeOver };
