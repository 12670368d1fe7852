- id: portwarden
  name: portwarden
  description: Finds port faults in Kubernetes manifests, with the portwarden on PATH
  language: system
  entry: portwarden check
  # A clash has two sides, and only one need be in the commit. That one may be a deletion, or any file of a ConfigMap.
  pass_filenames: false
  always_run: true
