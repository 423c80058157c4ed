// Read-only plain documents, at `hnode:/KIND/NAME.handoff?QUERY`.

const vscode = require("vscode");
const { visible } = require("./text.js");

/** For each kind, the commands above its first line. @type {Record<string, Record<string, string>>} */
const BUTTONS = {
  handoff: { "Reply…": "hnode.reply" },
  draft: { "Send exactly this": "hnode.send", Edit: "hnode.edit", Discard: "hnode.discard" },
};

/** Kept after a tab is closed, since it can be reopened. @type {Map<string, string>} */
const texts = new Map();
/** @type {vscode.EventEmitter<vscode.Uri>} */
const changed = new vscode.EventEmitter();

/** @param {string} kind @param {string} name @param {string} query */
function uriOf(kind, name, query) {
  return vscode.Uri.from({ scheme: "hnode", path: `/${kind}/${name}.handoff`, query });
}

/** @param {vscode.Uri} uri */
function kindOf(uri) {
  return uri.scheme === "hnode" ? uri.path.split("/")[1] : "";
}

/** @param {vscode.Uri} uri @param {string} text */
async function show(uri, text) {
  texts.set(uri.toString(), visible(text));
  changed.fire(uri);
  await vscode.window.showTextDocument(uri, { preview: false });
}

/** Closes the tabs of this document, whatever their query. @param {vscode.Uri} uri */
async function close({ scheme, path }) {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const isIt = (/** @type {vscode.Tab} */ { input }) =>
    input instanceof vscode.TabInputText && input.uri.scheme === scheme && input.uri.path === path;
  await vscode.window.tabGroups.close(tabs.filter(isIt));
}

function register() {
  const top = new vscode.Range(0, 0, 0, 0);
  return [
    vscode.workspace.registerTextDocumentContentProvider("hnode", {
      onDidChange: changed.event,
      provideTextDocumentContent: (uri) => texts.get(uri.toString()),
    }),
    vscode.languages.registerCodeLensProvider(
      { scheme: "hnode" },
      {
        provideCodeLenses: ({ uri }) =>
          Object.entries(BUTTONS[kindOf(uri)] ?? {}).map(
            ([title, command]) => new vscode.CodeLens(top, { title, command, arguments: [uri] }),
          ),
      },
    ),
  ];
}

/** The document that a command is for: the one that it was given, or else the active one. @param {unknown} given */
function meant(given) {
  return given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
}

module.exports = { close, kindOf, meant, register, show, uriOf };
