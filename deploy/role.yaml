# All that `hutch --sandbox kubernetes` needs, in the one namespace that it works in:
#
#   kubectl apply --namespace sandboxes --filename deploy/role.yaml
#   kubectl create rolebinding hutch --namespace sandboxes --role hutch --user NAME
#
# Whoever has it can start any pod there, and enter every other. Give sandboxes their own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hutch
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, patch, delete] # patch lifts the deadline; kubectl gets what it patches
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, watch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [events]
    verbs: [watch] # why a pod is not made, or does not start
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list] # whether the namespace has its own rules for memory
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list] # not needed with --net cluster
