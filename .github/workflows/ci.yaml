name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache-dependency-path: "**/go.sum"}
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/poolwright
          key: programs-${{ hashFiles('sandbox/tools/go.sum', 'Makefile') }}
      - run: make lint
      - run: sudo apt-get update && make check-alerts
      - run: make check-generated
      - run: make test
      - run: make demo PART=all
      - run: make check-release

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      PROJECT_URL: ${{ github.server_url }}/${{ github.repository }}
      GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: mamba-org/setup-micromamba@v2
      - run: make release
      # The repository's variable IMAGE says where the image goes. For GitHub's registry, ko uses the token above.
      - if: vars.IMAGE != ''
        run: make image IMAGE="$IMAGE" VERSION="${GITHUB_REF_NAME#v}"
        env:
          IMAGE: ${{ vars.IMAGE }}
