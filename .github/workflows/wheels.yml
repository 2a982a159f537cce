# A tag such as core-lanes-needle-v0.1.0 builds that package alone, and attaches it to a release.
name: Wheels

on:
  push:
    tags: ["core-lanes*-v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-latest
    outputs:
      folder: ${{ steps.tag.outputs.folder }}
    steps:
      - uses: actions/checkout@v5
      - id: tag
        run: |
          folder=$(python3 scripts/workspace.py tagged "$GITHUB_REF_NAME")
          echo "folder=$folder" >> "$GITHUB_OUTPUT"
      - name: Test and build
        env:
          FOLDER: ${{ steps.tag.outputs.folder }}
        run: |
          ./hatchw run "$(basename "$FOLDER"):test"
          pipx run build --sdist --outdir dist "$FOLDER"
          if [ "$FOLDER" != packages/core-vault ]; then pipx run build --wheel --outdir dist "$FOLDER"; fi
      - uses: actions/upload-artifact@v5
        with:
          name: package
          path: dist

  native:
    needs: package
    if: needs.package.outputs.folder == 'packages/core-vault'
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      # Its settings are in the package's pyproject.toml.
      - run: pipx run "cibuildwheel~=4.3" packages/core-vault --output-dir dist
      - uses: actions/upload-artifact@v5
        with:
          name: native-${{ matrix.os }}
          path: dist

  release:
    needs: [package, native]
    if: ${{ !cancelled() && needs.package.result == 'success' && needs.native.result != 'failure' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
