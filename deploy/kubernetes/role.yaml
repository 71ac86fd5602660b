# What every run needs: kubectl apply --namespace paddock --filename role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock # the plugin's identity; a run's pod gets no token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get] # over SPDY, and over WebSocket
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock}
subjects:
  - {kind: ServiceAccount, name: paddock}
