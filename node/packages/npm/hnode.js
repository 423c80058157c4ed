#!/usr/bin/env node
// Runs the hnode program that npm installed for this system, and ends as it does.

const { spawn } = require("node:child_process");
const program = require("./program.js");

const onWindows = process.platform === "win32";

/** @type {(why: string) => never} */
function fail(why) {
  console.error(`hnode: ${why}`);
  process.exit(1);
}

function found() {
  try {
    return program();
  } catch (error) {
    fail(/** @type {Error} */ (error).message);
  }
}

const child = spawn(found(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) =>
  fail(`cannot start ${child.spawnfile}: ${error.message}. Install it again.`),
);
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // Windows tells the whole console, and `kill` there would give the program no time to stop.
  process.on(signal, () => onWindows || child.kill(signal));
}
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 1;
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
