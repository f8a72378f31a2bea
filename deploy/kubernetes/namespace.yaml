# A namespace for Cordon's pods, which admits only what meets the restricted level.
apiVersion: v1
kind: Namespace
metadata:
  name: cordon
  labels:
    pod-security.kubernetes.io/enforce: restricted
