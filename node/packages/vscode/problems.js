// Telling of a failure, with a way on.

const vscode = require("vscode");
const { HnodeError } = require("../npm/rpc.js");
const { line } = require("./text.js");

/** For an error's code: a button, and its command. */
const WAYS_ON = new Map([
  ["no_program", ["How to Get It", "hnode.waiting.focus"]],
  ["bad_program", ["Open the Setting", "hnode.setProgram"]],
  ["no_node", ["Make an Identity", "hnode.init"]],
  ["needs_person", ["Open the Page", "hnode.page"]],
  ["untrusted", ["Manage Workspace Trust", "workbench.trust.manage"]],
]);

/** @param {unknown} error */
function codeOf(error) {
  return error instanceof HnodeError ? error.code : "failed";
}

/** A message may quote a relay or a sender. @param {unknown} error */
function inWords(error) {
  const said = error instanceof Error ? error.message : String(error);
  return line(said.replace(/\.?\nNext:/, ". Next:"), 900).replace(/^./, (it) => it.toUpperCase());
}

/** @param {unknown} error */
async function report(error) {
  const [button, command] = WAYS_ON.get(codeOf(error)) ?? [];
  if (await vscode.window.showErrorMessage(inWords(error), ...(button ? [button] : []))) {
    await vscode.commands.executeCommand(command);
  }
}

module.exports = { codeOf, inWords, report };
