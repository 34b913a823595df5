# Copy this to .github/workflows/hmz.yml. docs/guides/ci-and-schedules.md explains it.
name: hmz

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agents should do
        required: true

permissions: {}

concurrency: hmz # one run at a time

jobs:
  work:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write # to push the run's branch
      pull-requests: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6
        with:
          persist-credentials: false # or git's settings would hold the token
          fetch-depth: 0
      - name: Name the author of the run's commits
        run: |
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"
      - run: npm install --global @anthropic-ai/claude-code
      - uses: OWNER/hmz@COMMIT # the repository that has hmz's source
        with:
          flow: rlar
          task: ${{ inputs.task }}
          agents: claude
          params: check=make test
          budget: |
            duration=1h
            cost=20
          options: --pr
          adapters: claude
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ github.token }}
