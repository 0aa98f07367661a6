name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # advisories come without commits

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    container: node:22-bookworm # the script installs Debian's packages
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # constraints.txt gives Python 3.11 the oldest Django, and later ones the newest.
        python: ["3.11", "3.12", "3.13"]
    env:
      AUDIT_REQUIRED: "1"
      ONE_PYTHON: "1"
    steps:
      - uses: actions/checkout@v4
      - run: chown -R root . # git refuses a checkout that is the runner's, and a test installs from it
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: micromamba create --quiet --yes --prefix /opt/python --override-channels --channel conda-forge python=${{ matrix.python }}
      - run: PATH="/opt/python/bin:$PATH" .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: deploy/make-secrets
      - run: docker compose -f deploy/compose.yaml up --build --wait
