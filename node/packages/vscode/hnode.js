// Running hnode: as `hnode rpc`, or in a terminal for what needs a person.

const { homedir } = require("node:os");
const { basename } = require("node:path");
const vscode = require("vscode");
const { HnodeError, Process } = require("../npm/rpc.js");
const { openFolders, program } = require("./program.js");
const { line } = require("./text.js");

/** @typedef {import("../npm/rpc.js").Json} Json */

/** An editor that starts must not make an identity, which would be in the way of restoring one. */
function start(folder = homedir()) {
  return new Process(program(), ["--existing"], folder);
}

/**
 * Each request has a process of its own, which runs in the project that it is about.
 * @param {string} method @param {object} [params] @param {string} [folder] @returns {Promise<Json>}
 */
async function call(method, params = {}, folder = undefined) {
  const child = start(folder);
  try {
    return await child.call(method, params);
  } finally {
    void child.close();
  }
}

/**
 * The same for a request that somebody waits for, and that a silent relay can hold up.
 * @param {string} title @param {Parameters<typeof call>} request
 */
function busy(title, ...request) {
  const location = vscode.ProgressLocation.Window;
  return vscode.window.withProgress({ location, title }, () => call(...request));
}

/** The folders that hnode may work in. It runs git there, and a repository's settings can name programs. */
function projects() {
  return vscode.workspace.isTrusted ? openFolders() : [];
}

/** The project to work in: the only one, or the one that the user picks. With none open, the home folder. */
async function pickProject() {
  requireTrust();
  const folders = projects();
  if (folders.length < 2) return folders[0] ?? homedir();
  const items = folders.map((folder) => ({ label: line(basename(folder)), folder }));
  return (await vscode.window.showQuickPick(items, { title: "In which folder?" }))?.folder;
}

function requireTrust() {
  if (vscode.workspace.isTrusted) return;
  throw new HnodeError("this runs git in the folder, which you have not trusted", {
    code: "untrusted",
    next: "trust the workspace",
  });
}

/** A task needs no quoting for a shell, and its terminal stays open. @param {string[]} args */
async function inTerminal(args, cwd = homedir()) {
  const run = new vscode.ProcessExecution(program(), args, { cwd });
  // Tasks with one definition count as one, of which only one can run.
  const definition = { type: "hnode", args: args.join(" ") };
  const task = new vscode.Task(definition, vscode.TaskScope.Workspace, args[0], "hnode", run, []);
  task.presentationOptions = { focus: true, clear: true };
  await vscode.tasks.executeTask(task);
}

module.exports = { busy, call, inTerminal, pickProject, projects, requireTrust, start };
