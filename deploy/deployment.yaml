apiVersion: apps/v1
kind: Deployment
metadata:
  name: reconciler
  namespace: reconciler-system
  labels: {app.kubernetes.io/name: reconciler}
spec:
  # Both work: they divide the apps through Leases, and each takes over if the other dies.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: reconciler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reconciler}
    spec:
      serviceAccountName: reconciler
      # A Service named reconciler would otherwise set RECONCILER_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      # No runAsUser: OpenShift assigns one, and elsewhere the image's own applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: reconciler}
      containers:
        - name: reconciler
          image: reconciler
          args: [run, --listen, "0.0.0.0:8080"]
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Whole folders: a file mounted by subPath is never updated.
            - {name: config, mountPath: /etc/reconciler, readOnly: true}
            - {name: credentials, mountPath: /etc/reconciler-credentials, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: reconciler}
        - name: credentials
          secret: {secretName: reconciler-credentials, optional: true}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reconciler
  namespace: reconciler-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: reconciler}
