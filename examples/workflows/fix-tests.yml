# Makes the tests pass, and leaves the patch as an artifact for you to read and apply.
name: Fix the tests
on: workflow_dispatch
permissions:
  contents: read

jobs:
  fix:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the token is in .git/config, which the model can read
      - id: hutch
        uses: OWNER/hutch@COMMIT
        with:
          task: Some tests fail. Find the cause and fix it, without weakening any test.
          image: python:3.12
          setup: sudo pip install pytest -r requirements.txt
          check: python -m pytest
          max-turns: 40
          timeout: 1200
          base-url: ${{ vars.HUTCH_BASE_URL }}
          model: ${{ vars.HUTCH_MODEL }}
          api-key: ${{ secrets.HUTCH_API_KEY }}
      - if: steps.hutch.outputs.changed == 'true'
        uses: actions/upload-artifact@v4
        with:
          name: patch
          path: ${{ steps.hutch.outputs.patch-file }}
