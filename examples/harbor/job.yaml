# hutch's agent in hutch's sandboxes, both held to one version. From the checkout's root:
#   harbor run -c examples/harbor/job.yaml
# With no model_name, hutch chooses as it always does: HUTCH_MODEL, a local server, or a key that is set.
agents:
  - import_path: hutch.harbor:HutchAgent
    kwargs: { version: "0.1.0", max_turns: 30 }
environment:
  import_path: hutch.harbor:HutchEnvironment
  kwargs: { version: "0.1.0" }
datasets:
  - path: examples/harbor/tasks
