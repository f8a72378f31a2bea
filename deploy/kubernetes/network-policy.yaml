# A sandbox needs no network: all its traffic goes by the exec stream.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cordon-deny-all
  namespace: cordon
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: cordon
  policyTypes: [Ingress, Egress]
