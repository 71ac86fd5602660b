# What isolation by NetworkPolicy needs besides: kubectl apply --namespace paddock --filename policy-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock-policy
rules:
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock-policy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-policy}
subjects:
  - {kind: ServiceAccount, name: paddock}
