name: hutch
description: Have an AI agent do a task in a sandbox, and get its answer and its patch
branding: {icon: box, color: green}

inputs:
  task:
    description: What to do
  task-file:
    description: A file that holds the task, or that goes with it
  model:
    description: The model's name
  base-url:
    description: The model's server
  provider:
    description: openai or anthropic
  api-key:
    description: The model's key, which never enters the sandbox
  image:
    description: What the sandbox starts from
  mount:
    description: copy, ro, rw or none. With copy, the changes come only as a patch.
    default: copy
  setup:
    description: A command to run first, with every public host in reach
  allow:
    description: The hosts that the model may reach, one on each line
  check:
    description: A command that must exit 0 before the task counts as done
  schema:
    description: A file with the JSON Schema that the answer must fit
  max-turns:
    description: The most requests to the model
  timeout:
    description: Seconds for the whole run
  config:
    description: A config file. Without it none is read from the project.
  working-dir:
    description: The project, if it is not the top of the workspace
  options:
    description: More flags of `hutch run`, one on each line, as --name=value with no quotes
  program:
    description: An installed hutch to use. Without it hutch is built from this action's sources.

outputs:
  status:
    description: done, or why not
    value: ${{ steps.hutch.outputs.status }}
  answer:
    description: The model's last text or, with a schema, its JSON
    value: ${{ steps.hutch.outputs.answer }}
  changed:
    description: true if the patch holds anything, else false
    value: ${{ steps.hutch.outputs.changed }}
  patch-file:
    description: The changes, for `git apply`
    value: ${{ steps.hutch.outputs.patch-file }}
  result-file:
    description: The whole result, as JSON
    value: ${{ steps.hutch.outputs.result-file }}

runs:
  using: composite
  steps:
    # An expression in `run` would become shell code, so the inputs go as JSON in a variable.
    - id: hutch
      shell: bash
      env:
        ACTION_INPUTS: ${{ toJSON(inputs) }}
      run: exec python3 -I "$GITHUB_ACTION_PATH/scripts/action.py"
