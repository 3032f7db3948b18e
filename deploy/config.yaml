apiVersion: v1
kind: ConfigMap
metadata:
  name: reconciler
  namespace: reconciler-system
data:
  # The daemon reloads this when it changes. `reconciler init URL -c -` prints one for a repo.
  config.yaml: |
    interval: 30s
    apps:
    #  shop:
    #    repo: https://example.com/shop.git
    #    path: deploy/prod
    #    namespace: shop
    #    git: {token_file: /etc/reconciler-credentials/git-token}
