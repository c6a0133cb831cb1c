name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.check.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag against the crates and the chart
        id: check
        run: |
          version=$(scripts/release version)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the version is $version"
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  plugin:
    needs: version
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-pc-windows-msvc, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      # The Windows runner has no NASM to assemble aws-lc with.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - name: Keep the scripts' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          rustup default stable
      - name: Build the archive
        run: scripts/release archive --target "$TARGET"
      - name: Run what was packed
        run: |
          mkdir unpacked
          tar -C unpacked -xzf dist/*.tar.gz
          unpacked/kubectl-reserve --help
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      VERSION: ${{ needs.version.outputs.version }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, run and save the image
        run: |
          docker build -t "reserve-webhook:$VERSION" .
          docker run --rm "reserve-webhook:$VERSION" --help
          mkdir dist
          docker save "reserve-webhook:$VERSION" | gzip >"dist/reserve-webhook-$VERSION-image-$ARCH.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: dist/*.tar.gz
          if-no-files-found: error

  draft:
    needs: [ci, plugin, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Add the chart, the manifests and the checksums
        run: |
          helm package manifests/chart --destination dist
          cp manifests/install.yaml dist/
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          scripts/release index --homepage "$home" --base-url "$home/releases/download/$GITHUB_REF_NAME"
          cd dist
          sha256sum reserve-webhook-*.tar.gz nodereserve-*.tgz install.yaml >>SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
