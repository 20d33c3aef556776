# A workflow for a project whose `make` builds build/libmine.so with -lineinfo.
name: Spills
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: make
      # In your project, name TileSpill's repository and a commit of it in place of `./`.
      - uses: ./
        with:
          baseline: ci/spills.json
          build: build/libmine.so
          arguments: --arch sm_90,sm_100
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('tilespill.sarif') != '' }}
        with:
          sarif_file: tilespill.sarif
