// hnode in VS Code. Every rule is the program's: this only asks `hnode rpc`, and shows what it says.

const { homedir } = require("node:os");
const vscode = require("vscode");
const agents = require("./agents.js");
const approval = require("./approval.js");
const documents = require("./documents.js");
const { handOff } = require("./drafting.js");
const handoffs = require("./handoffs.js");
const { busy, inTerminal } = require("./hnode.js");
const { report } = require("./problems.js");
const { program } = require("./program.js");
const { Waiting } = require("./waiting.js");

/** @param {vscode.ExtensionContext} context */
function activate(context) {
  const [waiting, sessions] = [new Waiting(), new agents.Agents()];
  const restarted = new vscode.EventEmitter();
  const restart = () => {
    waiting.restart();
    sessions.refresh();
    restarted.fire(undefined);
  };
  /** @type {Record<string, (given: never) => unknown>} */
  const commands = {
    show: handoffs.show,
    reply: handoffs.reply,
    takeOver: agents.takeOver,
    handOff,
    send: approval.send,
    edit: approval.edit,
    discard: approval.discard,
    preview: approval.preview,
    page: () => inTerminal(["ui"]),
    // `init` would print the recovery phrase, where the editor's agent can read it.
    init: () => inTerminal(["id"]),
    setProgram: () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "hnode.program"),
    async refresh() {
      restart();
      handoffs.showWarnings(await busy("Fetching mail", "sync"));
    },
  };
  context.subscriptions.push(
    waiting,
    sessions,
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`hnode.${name}`, async (/** @type {never} */ given) => {
        try {
          await run(given);
        } catch (error) {
          void report(error);
        }
      }),
    ),
    ...documents.register(),
    vscode.workspace.onDidChangeConfiguration(
      (it) => it.affectsConfiguration("hnode") && restart(),
    ),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.tasks.onDidEndTask(({ execution }) => execution.task.source === "hnode" && restart()),
    vscode.lm.registerMcpServerDefinitionProvider("hnode", {
      onDidChangeMcpServerDefinitions: restarted.event,
      provideMcpServerDefinitions: servers,
    }),
  );
}

/** Started outside a project, the server asks the editor for its folders. */
function servers() {
  try {
    const server = new vscode.McpStdioServerDefinition("hnode", program(), [
      "mcp",
      "--as",
      "vscode",
    ]);
    return [Object.assign(server, { cwd: vscode.Uri.file(homedir()) })];
  } catch {
    // The list of what waits says how to get the program.
    return [];
  }
}

module.exports = { activate };
