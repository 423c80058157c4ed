// Where npm put the hnode program for this system.

const { name, optionalDependencies } = require("./package.json");

/** @returns {string} Its path. The error says why there is none. */
module.exports = function program() {
  const system = `${name}-${process.platform}-${process.arch}`;
  const fromSource = "Build it from source, as its README says.";
  if (!(system in optionalDependencies)) {
    throw new Error(
      `there is no program for ${process.platform} on ${process.arch}. ${fromSource}`,
    );
  }
  try {
    return require.resolve(`${system}/bin/hnode${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    const musl =
      process.platform === "linux" ? ` On musl, as in Alpine, there is none. ${fromSource}` : "";
    throw new Error(
      `the package with the program, ${system}, is missing. Install the two together, without --omit=optional.${musl}`,
    );
  }
};
