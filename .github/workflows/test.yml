name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: "25"
      - run: .ci/run
      - run: make test-slow test-install

  newest-nextflow:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # Each test has its own NXF_HOME, and would otherwise download the engine again.
      NXF_DIST: /tmp/nextflow-framework
    steps:
      - uses: actions/checkout@v7
      - uses: nf-core/setup-nextflow@v3
        with:
          version: latest-stable
          java-distribution: temurin
          java-version: "25"
      - run: nextflow lint main.nf nextflow.config conf modules subworkflows workflows
      # .venv/bin/nextflow runs the Nextflow on PATH.
      - run: make install .venv/installed-dev
      - run: .venv/bin/pytest --numprocesses 2 --dist loadfile tests/pipeline
