{{- /* For callers. The chart binds them to nobody. */ -}}
{{- range $role := list "viewer" "submitter" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ include "wakeline.globalName" $ }}:{{ $role }}"
  labels: {{- include "wakeline.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - apiGroups: [argoproj.io]
    resources: [workflows, cronworkflows, workflowtemplates, clusterworkflowtemplates, workfloweventbindings]
    verbs: [get, list, watch]
  - {apiGroups: [wakeline.io], resources: [notifiers], verbs: [get, list, watch]}
  {{- if ne $role "viewer" }}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, update, patch, delete]}
  {{- end }}
  {{- if eq $role "admin" }}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [purge]}
  - apiGroups: [argoproj.io]
    resources: [cronworkflows, workflowtemplates, clusterworkflowtemplates, workfloweventbindings]
    verbs: [create, update, patch, delete]
  - {apiGroups: [wakeline.io], resources: [notifiers], verbs: [create, update, patch, delete]}
  {{- end }}
{{- end }}
