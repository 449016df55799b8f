# A tag such as v0.2.0 builds an archive and a wheel for each system, and the extension for VS Code. It leaves them
# on a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the packaging tools
        run: python3 -m pip install --requirement packaging-tools.txt
      - name: Build
        run: ./package.sh dist
      - name: Check that the tag is the version
        run: ls "dist/git-abcd-${GITHUB_REF_NAME#v}-"*.sha256
      - name: Keep one copy of the extension for VS Code
        if: matrix.runner != 'ubuntu-24.04'
        run: rm dist/*.vsix
      - name: Try the archive and the wheel
        if: runner.os != 'Windows'
        run: .ci/try-packages dist
      - name: Try the zip archive and the wheel
        if: runner.os == 'Windows'
        run: |
          python3 -m zipfile -e dist/*.zip unpacked
          mv unpacked/*/bin programs
          programs/git-abcd.exe demo
          python3 -m pip install dist/*.whl
          git abcd demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*

  draft:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Make the draft
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
