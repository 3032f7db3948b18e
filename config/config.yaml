# Try it:  reconciler plan -c config/config.yaml
# Relative paths start at this file. docs/config.md lists every key.

interval: 30s                     # how often Git is asked; or  schedule: "*/5 * * * *"
listen: 127.0.0.1:8080            # the status page, probes, metrics and webhooks
inventory:
  path: ../inventory.yaml         # the Ansible inventory; .json works too

# Without this section, the cluster is kubectl's current context, or the pod's own.
# clusters:
#   prod:
#     kubeconfig: prod.kubeconfig
#     context: admin
#     vars: {title: The shop}     # for the templates of every app that goes here
#   edge:
#     host: https://edge.example.com:6443
#     api_key_file: /run/secrets/edge-token
#     ssl_ca_cert: edge-ca.pem

apps:
  shop:
    repo: ../manifests-example    # a folder, or a Git URL
    namespace: shop               # for objects that name none; created if missing
    vars:                         # for Jinja
      products: [Tea, Coffee, Cocoa]
    parameters:                   # for OpenShift Templates
      MEMORY: 128mb

  # payments:
  #   repo: https://git.example.com/shop/payments.git
  #   ref: main                   # a branch, tag or commit
  #   path: deploy/prod
  #   git: {token_file: /run/secrets/git-token}
  #   cluster: [prod, edge]
  #   namespace: payments
  #   depends_on: [shop]          # starts once that app is healthy
  #   approval: manual            # every commit waits for `reconciler approve`
  #   vault_password_file: example-vault-password
