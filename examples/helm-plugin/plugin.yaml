# Lets Helm 4 run `sideflake inject` as a post-renderer, with the same flags as Helm 3. sideflake must be on the PATH.
apiVersion: v1
type: postrenderer/v1
name: sideflake
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: sideflake
