name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go test ./...
      - run: VERSION="$GITHUB_REF_NAME" REPOSITORY="git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" scripts/package
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist

  github:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - run: |
          case $GITHUB_REF_NAME in *-*) preview=true ;; *) preview=false ;; esac
          gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes --prerelease="$preview"
        env:
          GH_TOKEN: ${{ github.token }}

  # Each registry must first be told to trust this workflow, so each has a repository variable that turns it on.
  npm:
    if: vars.PUBLISH_NPM == 'true'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Publish the binaries, and then the package that depends on them
        run: |
          case $GITHUB_REF_NAME in *-*) tag=next ;; *) tag=latest ;; esac
          for tarball in ./mcpmitm-{linux,darwin,win32}-*.tgz ./mcpmitm-[0-9]*.tgz; do
            npm publish "$tarball" --tag "$tag"
          done

  pypi:
    if: vars.PUBLISH_PYPI == 'true'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
