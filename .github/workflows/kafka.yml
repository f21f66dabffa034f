name: Tests on Apache Kafka

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  KAFKA_VERSION: 3.6.2

jobs:
  test:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with: { micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none }
      - uses: actions/cache@v4
        with:
          path: ~/.cache/nextact
          key: nextact-${{ hashFiles('Cargo.lock') }}
      - name: Install Apache Kafka
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends openjdk-17-jdk-headless
          curl --fail --silent --show-error "https://archive.apache.org/dist/kafka/$KAFKA_VERSION/kafka_2.13-$KAFKA_VERSION.tgz" | tar -xz -C /opt
          echo "TEST_KAFKA=/opt/kafka_2.13-$KAFKA_VERSION" >> "$GITHUB_ENV"
      - run: rustup component add clippy rustfmt
      - run: .ci/run --slow
