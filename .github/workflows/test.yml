# This workflow has not been run yet.
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      ENGINE_PLUGIN_CACHE: ${{ github.workspace }}/build/cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: build/cache
          key: models-${{ runner.os }}-${{ hashFiles('models/*.toml') }}
      - if: runner.os == 'Linux'
        run: python run.py test
      # These machines have no sound devices.
      - if: runner.os != 'Linux'
        run: python run.py test tests/portable -k "not microphone and not doctor"
