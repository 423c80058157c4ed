# A tag such as v0.1.0 builds and tests hnode on each system, tries each way of installing it there,
# and drafts a GitHub release. It sends nothing to PyPI, npm or crates.io:
# see docs/design/publishing.md.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 150
    env:
      TARGET: ${{ matrix.target }}
      # As the wheels say. Without it, C code is built for the runner's own version.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # So that the program needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the crates' version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: cargo test --locked --workspace --no-fail-fast
      - name: What needs PowerShell
        run: cargo test --locked --workspace --lib os::quoting -- --ignored
      - if: runner.os == 'Linux'
        name: Build for glibc 2.17
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild==0.24.1 ziglang==0.17.1
          PATH=$RUNNER_TEMP/zig/bin:$PATH cargo zigbuild --locked --release -p hnode --target "$TARGET.2.17"
      - if: runner.os != 'Linux'
        run: cargo build --locked --release -p hnode --target "$TARGET"
      - uses: actions/upload-artifact@v5
        with:
          name: program-${{ matrix.target }}
          path: |
            target/${{ matrix.target }}/release/hnode
            target/${{ matrix.target }}/release/hnode.exe
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v6
        with: { pattern: program-*, path: programs }
      - run: |
          python3 -m venv "$RUNNER_TEMP/pack"
          "$RUNNER_TEMP/pack/bin/pip" install wheel==0.48.0
          npm install --prefix "$RUNNER_TEMP/vsce" --ignore-scripts @vscode/vsce@3.9.2
          PATH=$RUNNER_TEMP/vsce/node_modules/.bin:$PATH
          programs=()
          for program in programs/*/*; do
            folder=${program%/*}
            programs+=("${folder#programs/program-}=$program")
          done
          "$RUNNER_TEMP/pack/bin/python" tests/release/package.py dist "${programs[@]}" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v5
        with: { name: dist, path: dist }

  install:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    env:
      HNODE_FROM: dist
      HNODE_INSTALL_DIR: ${{ github.workspace }}/installed
    steps:
      - uses: actions/download-artifact@v6
        with: { name: dist, path: dist }
      - if: runner.os != 'Windows'
        run: sh dist/install.sh
      - if: runner.os == 'Windows'
        shell: powershell
        run: ./dist/install.ps1
      - run: installed/hnode demo
      - name: The wheel
        run: |
          python -m venv from-wheel
          scripts=$(dirname from-wheel/*/activate)
          "$scripts/pip" install --no-index --find-links dist hnode
          "$scripts/hnode" demo
      - name: The npm package
        run: |
          system=$(node -p 'process.platform + "-" + process.arch')
          npm install --offline --prefix from-npm ./dist/hnode-[0-9]*.tgz ./dist/hnode-"$system"-*.tgz
          from-npm/node_modules/.bin/hnode demo

  image:
    needs: install
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions: { contents: read, packages: write }
    env:
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}-relay:$GITHUB_REF_NAME-$RUNNER_ARCH
          docker build -f docs/deploy/Containerfile -t "$image" .
          docker run --rm --entrypoint hnode "$image" demo
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  release:
    needs: image
    runs-on: ubuntu-24.04
    permissions: { contents: write, packages: write }
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v6
        with: { name: dist, path: dist }
      - run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}-relay:$GITHUB_REF_NAME
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create -t "$image" "$image-X64" "$image-ARM64"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "The relay's image is $image."
