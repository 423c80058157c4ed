// A draft in an editor, to be sent as it stands, edited or discarded.
//
// The document's address holds the approval hash of its text. A draft that changes is therefore
// another document, and Send can only ever name the text that it stands above.

const { basename, dirname } = require("node:path");
const vscode = require("vscode");
const { HnodeError } = require("../npm/rpc.js");
const documents = require("./documents.js");
const { warnIfUnsent } = require("./handoffs.js");
const { busy, call, inTerminal } = require("./hnode.js");
const { codeOf } = require("./problems.js");
const { line, who } = require("./text.js");

/** @typedef {import("./hnode.js").Json} Json */
/** @typedef {{ draft: string, approval: string, path: string, to: string }} Shown */

/** The most findings that fit in a dialog. */
const LISTED = 10;

/** Shows the preview that is on its way, or else what the secret check found. @param {Thenable<Json>} previewed */
async function review(previewed) {
  try {
    const { draft, approval, path, to, text } = await previewed;
    const query = JSON.stringify({ draft, approval, path, to: to.address });
    const uri = documents.uriOf("draft", `Draft ${draft}`, query);
    await documents.close(uri);
    await documents.show(uri, text);
    await documents.close(vscode.Uri.file(path));
  } catch (error) {
    if (!(error instanceof HnodeError && error.code === "secret_found" && "draft" in error.data)) {
      throw error;
    }
    await explainSecrets(error.data);
  }
}

/** @param {string} draft */
function reviewAgain(draft, redact = false) {
  return review(busy("Checking the draft", "preview", { draft, redact }));
}

/** @param {Json} refusal */
async function explainSecrets({ draft, path, findings, binary }) {
  const found = findings.map(
    (/** @type {Json} */ it) =>
      `• ${line(`${it.rule} in ${it.place}`)}${it.line > 1 ? `, line ${it.line}` : ""}`,
  );
  const detail = [
    ...found.slice(0, LISTED),
    ...(found.length > LISTED ? [`• and ${found.length - LISTED} more`] : []),
    binary
      ? `\n${line(binary)} is not text, so it cannot be redacted.`
      : "\nRedact replaces each value in the draft, and leaves your own files as they are.",
    "On hnode's page you can leave a file out, or allow a false alarm.",
  ].join("\n");
  /** @type {Record<string, () => Thenable<unknown>>} */
  const ways = {
    ...(!binary && { Redact: () => reviewAgain(draft, true) }),
    Edit: () => openFile(path),
    "Open the Page": () => inTerminal(["ui"]),
  };
  const said = "This draft seems to hold a secret, so it cannot be sent.";
  const way = await vscode.window.showWarningMessage(
    said,
    { modal: true, detail },
    ...Object.keys(ways),
  );
  if (way) await ways[way]();
}

/** @param {string} path */
async function openFile(path) {
  const { document } = await vscode.window.showTextDocument(vscode.Uri.file(path), {
    preview: false,
  });
  const said = "Nothing is sent until you have reviewed the edited draft.";
  void vscode.window
    .showInformationMessage(said, "Save and Review")
    .then((pressed) => pressed && vscode.commands.executeCommand("hnode.preview", document.uri));
}

/** Otherwise the person would send what they believe they have taken out. @param {string} path */
async function saveEdits(path) {
  const { fsPath } = vscode.Uri.file(path);
  const edited = vscode.workspace.textDocuments.find(
    (it) => it.isDirty && it.uri.fsPath === fsPath,
  );
  if (edited && !(await edited.save())) throw new Error("the edited draft could not be saved");
}

/** The command on a draft's own file, whose folder is named for it. @param {unknown} given */
async function preview(given) {
  const file = documents.meant(given)?.fsPath;
  if (!file) return;
  await saveEdits(file);
  await reviewAgain(basename(dirname(file)));
}

/** Makes a command for a draft that is shown. @param {(shown: Shown, uri: vscode.Uri) => Promise<void>} run */
function onShown(run) {
  return async (/** @type {unknown} */ given) => {
    const uri = documents.meant(given);
    if (uri && documents.kindOf(uri) === "draft") await run(JSON.parse(uri.query), uri);
  };
}

const send = onShown(async ({ draft, approval, path, to }, uri) => {
  await saveEdits(path);
  try {
    const status = await busy("Sending", "send", { draft, approval });
    if (!warnIfUnsent(status))
      void vscode.window.showInformationMessage(`Sent to ${who(status.peer)}.`);
    await documents.close(uri);
  } catch (error) {
    if (["draft_changed", "secret_found"].includes(codeOf(error))) {
      void vscode.window.showWarningMessage(
        "The draft has changed, so nothing was sent. Read it again.",
      );
      return reviewAgain(draft);
    }
    if (codeOf(error) !== "needs_person") throw error;
    const said =
      'Nothing was sent: with approval = "person", hnode takes your yes only at a terminal or on its page.';
    if (await vscode.window.showWarningMessage(said, "Approve in a Terminal")) {
      await inTerminal(["send", "--draft", draft, "--", to]);
      await documents.close(uri);
    }
  }
});

const edit = onShown(({ path }) => openFile(path));

const discard = onShown(async ({ draft }, uri) => {
  await call("discard", { draft });
  await documents.close(uri);
});

module.exports = { discard, edit, preview, review, send };
