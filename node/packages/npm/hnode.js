#!/usr/bin/env node
// Runs the hnode program that npm installed for this system, and ends as it does.

const { spawn } = require("node:child_process");
const { name, optionalDependencies } = require("./package.json");

const system = `${name}-${process.platform}-${process.arch}`;
const onWindows = process.platform === "win32";

/** @type {(why: string) => never} */
function fail(why) {
  console.error(`hnode: ${why}`);
  process.exit(1);
}

function program() {
  const fromSource = "Build it from source, as its README says.";
  if (!(system in optionalDependencies)) {
    fail(`there is no program for ${process.platform} on ${process.arch}. ${fromSource}`);
  }
  try {
    return require.resolve(`${system}/bin/hnode${onWindows ? ".exe" : ""}`);
  } catch {
    const musl =
      process.platform === "linux" ? ` On musl, as in Alpine, there is none. ${fromSource}` : "";
    fail(
      `the package with the program, ${system}, is missing. Install the two together, without --omit=optional.${musl}`,
    );
  }
}

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });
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
