# Documents a topic that you name, and leaves the patch as an artifact for you to read and apply.
name: Write docs
on:
  workflow_dispatch:
    inputs:
      topic:
        description: What to document
        required: true
permissions:
  contents: read

jobs:
  write:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the token is in .git/config, which the model can read
      - id: hutch
        uses: OWNER/hutch@COMMIT
        with:
          task: |
            Write or update a page in docs/ about the topic below. Check each claim against the code.
            Topic: ${{ inputs.topic }}
          max-turns: 40
          options: --net=none
          base-url: ${{ vars.HUTCH_BASE_URL }}
          model: ${{ vars.HUTCH_MODEL }}
          api-key: ${{ secrets.HUTCH_API_KEY }}
      - if: steps.hutch.outputs.changed == 'true'
        uses: actions/upload-artifact@v4
        with:
          name: patch
          path: ${{ steps.hutch.outputs.patch-file }}
