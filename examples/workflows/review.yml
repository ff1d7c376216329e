# Reviews a pull request, and fails if the verdict asks for changes.
# Copy verdict.json to .github/verdict.json. A fork's pull request gets no secrets, so it is skipped.
name: Review
on: pull_request
permissions:
  contents: read

jobs:
  review:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the token is in .git/config, which the model can read
          fetch-depth: 2
      - run: git diff HEAD^ HEAD >"$RUNNER_TEMP/change.diff"
      - id: hutch
        uses: OWNER/hutch@COMMIT
        with:
          task: |
            Review this change for faults. Read the code around it before you judge.
            Its title: ${{ github.event.pull_request.title }}
          task-file: ${{ runner.temp }}/change.diff
          schema: .github/verdict.json
          mount: ro
          max-turns: 30
          base-url: ${{ vars.HUTCH_BASE_URL }}
          model: ${{ vars.HUTCH_MODEL }}
          api-key: ${{ secrets.HUTCH_API_KEY }}
      - name: Act on the verdict
        env:
          ANSWER: ${{ steps.hutch.outputs.answer }}
        run: jq --exit-status '.verdict == "approve"' <<<"$ANSWER"
