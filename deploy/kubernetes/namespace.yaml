# A namespace for paddock's pods alone. Whoever may run there can exec into, and delete, every pod in it.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock
  labels:
    # Under `restricted`, pods are isolated by a NetworkPolicy, and paddock needs policy-role.yaml too.
    # Removing a pod's interface is stronger, and takes NET_ADMIN, which only `privileged` admits. But then
    # whoever holds role.yaml can create any pod here, and so is as good as root on the nodes.
    pod-security.kubernetes.io/enforce: restricted
