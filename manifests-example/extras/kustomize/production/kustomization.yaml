resources: [../base]
configMapGenerator:
  - name: settings
    behavior: merge
    literals: [log-level=warning]
