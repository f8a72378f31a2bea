# All that Cordon needs. Whoever has it can enter every pod of the namespace,
# so people who do not trust one another need a namespace each.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cordon
  namespace: cordon
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cordon
  namespace: cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cordon}
subjects:
  # Put your own users or groups here.
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: cordon-users}
