# Each week, says which known vulnerabilities matter to this project. The report is the job's summary.
name: Audit the dependencies
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the token is in .git/config, which the model can read
      - uses: OWNER/hutch@COMMIT
        with:
          task: |
            Run `npm audit`. For each advisory, find out whether this project reaches the faulty
            code. Report those that it does, worst first, with the smallest upgrade that fixes each.
          image: node:22
          mount: ro
          allow: registry.npmjs.org
          max-turns: 40
          base-url: ${{ vars.HUTCH_BASE_URL }}
          model: ${{ vars.HUTCH_MODEL }}
          api-key: ${{ secrets.HUTCH_API_KEY }}
