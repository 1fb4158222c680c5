# docs/kubernetes.md says how to make the two images and the two Secrets.

# The image of dbtbox itself.
image: ""
# The names of Secrets for a private registry. Each must be in the jobs' namespace too.
pullSecrets: []
# Each replica has its own pool, caches and records.
replicas: 1
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}
# These are for the server's pod. A RuntimeClass places the jobs.
nodeSelector: {}
tolerations: []
podAnnotations: {}
# For a cloud's workload identity.
serviceAccountAnnotations: {}

jobs:
  # What `dbtbox image build --tag` printed.
  image: ""
  # The default is the release's name with "-jobs". Keep nothing else there: dbtbox may enter any of its pods.
  namespace: ""
  createNamespace: true

secrets:
  # Its keys become files in the profiles' folder: profiles.yml, and any key or certificate.
  profiles: dbtbox-profiles
  # Its keys become variables: DBTBOX_TOKEN, and those that the profile reads.
  env: dbtbox-env

project:
  repo: ""
  ref: HEAD
  # The checkout's folder. Calls, tokens and records know the project by this, or by the last part of path.
  name: project
  # How many commits to fetch, for comparisons with earlier ones. 0 is all.
  depth: 0
  # The folder of dbt_project.yml in the repository.
  path: .
  period: 10s
  # Run `dbtbox deps` for each commit.
  deps: true
  # A Secret with git-sync's variables for a login over HTTPS, such as GITSYNC_USERNAME and GITSYNC_PASSWORD.
  secret: ""
  image: registry.k8s.io/git-sync/git-sync:v4.7.1

# The volume of the job records and the caches.
records:
  size: 5Gi
  storageClass: ""

# Settings, as in dbtbox's configuration file. The chart itself sets project_dir, profiles_dir,
# image.name, engine.kind, engine.namespace and engine.service_account.
config: {}
