name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  archive:
    runs-on: ubuntu-latest
    # The oldest system that the binary should run on.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup
      - name: Build the archive and try it
        run: |
          mkdir dist unpacked
          cp "$(scripts/package)" dist
          tar -xzf dist/*.tar.gz -C unpacked --strip-components 1
          unpacked/nextact local --once
      - uses: actions/upload-artifact@v4
        with: { name: archive, path: dist }

  publish:
    needs: archive
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with: { name: archive }
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
