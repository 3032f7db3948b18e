configMapGenerator:
  - name: settings
    literals: [currency=EUR, log-level=debug]
