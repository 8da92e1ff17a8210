name: drift

on:
  schedule:
    - cron: "17 5 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest-releases:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install what the agents need
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap fd-find ripgrep socat
          sudo ln -sf /usr/bin/fdfind /usr/local/bin/fd
      - name: Allow the namespaces that isolate the agents
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the table on the newest releases
        shell: bash
        run: scripts/real-cli drift | tee "$GITHUB_STEP_SUMMARY"
