name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for the changelog
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # nothing that another run built goes into a release
      - uses: mamba-org/setup-micromamba@v2
      - name: Build, and draft the release
        run: scripts/dist --publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Install what was built
        run: scripts/try-install
      - name: Push the image
        run: |
          "$(scripts/release-tools)/bin/crane" auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          scripts/push-image "ghcr.io/${GITHUB_REPOSITORY,,}" | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          TOKEN: ${{ github.token }}
