// The questions that lead to a draft: of which work, for whom, and to what end.

const vscode = require("vscode");
const { agentsIn, choiceOf } = require("./agents.js");
const { review } = require("./approval.js");
const { busy, call, pickProject, projects } = require("./hnode.js");
const { line, who } = require("./text.js");

const STEP = { title: "Hand Off", ignoreFocusOut: true };

/** @param {import("./agents.js").Agent} [given] */
async function handOff(given) {
  // The button above the list of what waits passes the row that is selected there.
  const clicked = given?.session ? given : undefined;
  const folder = clicked?.folder ?? (await pickProject());
  if (!folder) return;
  const to = await pickRecipient();
  if (!to) return;
  const task = await vscode.window.showInputBox({
    ...STEP,
    prompt: "What are they to do?",
    validateInput: (typed) => (typed.trim() ? null : "Say what they are to do."),
  });
  const source = task && (await pickSource(folder, clicked));
  if (source) await review(busy("Drafting", "draft", { to, task, ...source }, folder));
}

/** One that the node knows, or whatever is typed. @returns {Promise<string | undefined>} */
async function pickRecipient() {
  const { people, teams } = await call("recipients");
  /** @type {(vscode.QuickPickItem & { to: string })[]} */
  const known = [
    ...people.map((/** @type {{ name: string, address: string }} */ { name, address }) => ({
      to: name,
      label: line(name),
      description: who({ address }),
    })),
    ...teams.map((/** @type {string} */ to) => ({ to, label: line(to) })),
  ];
  /** @type {vscode.QuickPick<(typeof known)[number]>} */
  const picker = vscode.window.createQuickPick();
  const placeholder = "To whom? A saved name, an address or a mail address";
  Object.assign(picker, STEP, { placeholder, items: known });
  picker.onDidChangeValue((value) => {
    const to = value.trim();
    const isNew = to && !known.some((it) => it.to.includes(to));
    picker.items = isNew ? [{ to, label: line(to), alwaysShow: true }] : known;
  });
  picker.show();
  return new Promise((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.to ?? picker.value.trim()));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => picker.dispose());
}

/**
 * With no session there is nothing to ask, and the preview says that no transcript goes with it.
 * @param {string} folder @param {import("./agents.js").Agent} [clicked]
 */
async function pickSource(folder, clicked) {
  const agents = clicked ? [clicked] : await agentsIn(projects().filter((it) => it === folder));
  const sessions = agents.filter((agent) => !agent.from).map(choiceOf);
  if (!sessions.length) return {};
  const none = { label: "No session, only the task", agent: undefined };
  const from = clicked
    ? sessions[0]
    : await vscode.window.showQuickPick([...sessions, none], {
        ...STEP,
        placeHolder: "From which session?",
      });
  if (!from?.agent) return from && {};
  const choices = [
    { label: "The brief alone", with_code: false },
    { label: "The brief, and the code that is not pushed", with_code: true },
  ];
  const what = await vscode.window.showQuickPick(choices, { ...STEP, placeHolder: "What goes?" });
  return what && { session: from.agent.session, with_code: what.with_code };
}

module.exports = { handOff };
