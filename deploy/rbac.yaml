apiVersion: v1
kind: ServiceAccount
metadata:
  name: reconciler
  namespace: reconciler-system
---
# What the daemon needs for itself: records, Leases and Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reconciler
  namespace: reconciler-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reconciler
  namespace: reconciler-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reconciler}
subjects:
  - {kind: ServiceAccount, name: reconciler, namespace: reconciler-system}
---
# What it needs for the apps, which may hold any kind. To narrow it, replace this binding with
# your own; `reconciler doctor` lists the rights that are then missing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconciler-apps
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: reconciler, namespace: reconciler-system}
