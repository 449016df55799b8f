- id: git-abcd-check
  name: nobody else holds the staged paths
  description: Refuses a commit that changes a path which another copy has reserved. It needs git-abcd installed, and no network.
  entry: git abcd check --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
