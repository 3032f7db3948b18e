apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  products.json: {{ .Values.products | toJson | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-announce
  annotations:
    helm.sh/hook: post-install,post-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: announce
          image: busybox:1.37
          args: [echo, "{{ len .Values.products }} products"]
