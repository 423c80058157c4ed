#!/bin/sh
# Installs or upgrades hnode @VERSION@ on Linux or macOS. It writes one file, and edits none.
#
# HNODE_INSTALL_DIR  where the program goes (default ~/.local/bin)
# HNODE_FROM         the URL or folder that has the archives (default: where this script came from)
set -eu

fail() {
  echo "hnode was not installed: $*" >&2
  exit 1
}

# All is in a function, so that a download that was cut short runs nothing.
main() {
  from='@URL@'
  from=${HNODE_FROM:-${from:-$(dirname "$0")}}
  folder=${HNODE_INSTALL_DIR:-$HOME/.local/bin}
  system=$(uname -sm)
  case $system in
  'Linux x86_64') file='@FILE linux-x64@' sum='@SHA256 linux-x64@' ;;
  'Linux aarch64' | 'Linux arm64') file='@FILE linux-arm64@' sum='@SHA256 linux-arm64@' ;;
  'Darwin x86_64') file='@FILE darwin-x64@' sum='@SHA256 darwin-x64@' ;;
  'Darwin arm64') file='@FILE darwin-arm64@' sum='@SHA256 darwin-arm64@' ;;
  MINGW* | MSYS* | CYGWIN*) fail "on Windows, run install.ps1 in PowerShell." ;;
  *) file= ;;
  esac
  [ -n "$file" ] || fail "there is no program for $system here. Build it from source, as its README says."

  # Beside its place, so that it takes the place of a running program in one step.
  scratch=$(mkdir -p "$folder" && mktemp -d "$folder/.hnode-XXXXXX") ||
    fail "$folder cannot be written to. Set HNODE_INSTALL_DIR to another folder."
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP INT TERM
  case $from in
  *://*) curl -fsSL --retry 2 -o "$scratch/archive" "$from/$file" ;;
  *) cp "$from/$file" "$scratch/archive" ;;
  esac || fail "$from/$file could not be had. Set HNODE_FROM to the URL or folder that has it."
  case $system in
  Darwin*) found=$(shasum -a 256 <"$scratch/archive") ;;
  *) found=$(sha256sum <"$scratch/archive") ;;
  esac
  [ "${found%% *}" = "$sum" ] || fail "$from/$file is damaged, or of another release. Get it again."
  tar -xzf - -C "$scratch" --strip-components 1 <"$scratch/archive"
  version=$("$scratch/hnode" --version) ||
    fail "the program does not run here (on Linux it needs glibc 2.17). Build it from source, as its README says."
  mv -f "$scratch/hnode" "$folder/hnode"

  echo "Installed $version as $folder/hnode"
  case :$PATH: in
  *:"$folder":*) ;;
  *) echo "Add $folder to PATH in your shell's profile, and open a new terminal." ;;
  esac
  echo "Next: hnode setup"
}

main
