// Finding the hnode program. A workspace has no say in it.

const { accessSync, constants, existsSync, realpathSync, statSync } = require("node:fs");
const { homedir } = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const { HnodeError } = require("../npm/rpc.js");

const NAME = process.platform === "win32" ? "hnode.exe" : "hnode";

/** @returns {string} Its full path. The error says why there is none. */
function program() {
  // The setting has the scope `machine`, so VS Code takes it from the user's settings alone.
  const set = String(vscode.workspace.getConfiguration("hnode").get("program") ?? "").trim();
  if (set) {
    if (isProgram(whole(set))) return whole(set);
    throw new HnodeError(`the setting hnode.program, ${set}, is not the full path of a program`, {
      code: "bad_program",
      next: "correct the setting, or clear it",
    });
  }
  // An editor that was started from the desktop may lack the PATH of a shell.
  const folders = [
    ...(process.env.PATH ?? "").split(path.delimiter),
    "~/.local/bin",
    "~/.cargo/bin",
  ];
  const files = folders.map((folder) => path.join(whole(folder), NAME));
  const found = files.find((file) => isProgram(file) && !isInWorkspace(path.dirname(file)));
  if (found) return found;
  throw new HnodeError("the hnode program was not found", {
    code: "no_program",
    next: "install it, or set hnode.program",
  });
}

/** @param {string} name */
function whole(name) {
  return name.replace(/^~(?=[\\/])/, homedir);
}

/** A relative path would let the current folder supply one. @param {string} file */
function isProgram(file) {
  try {
    accessSync(file, constants.X_OK);
    return path.isAbsolute(file) && statSync(file).isFile();
  } catch {
    return false;
  }
}

/** An open folder that holds the user's home is no project of somebody else's. @param {string} folder */
function isInWorkspace(folder) {
  return openFolders().some((open) => holds(open, folder) && !holds(open, homedir()));
}

/** @param {string} outer @param {string} inner */
function holds(outer, inner) {
  const way = path.relative(realpathSync(outer), realpathSync(inner));
  return way.split(path.sep)[0] !== ".." && !path.isAbsolute(way);
}

/** The workspace's folders that are on this machine's disk. */
function openFolders() {
  const uris = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri);
  return uris.flatMap(({ scheme, fsPath }) =>
    scheme === "file" && existsSync(fsPath) ? fsPath : [],
  );
}

module.exports = { openFolders, program };
