apiVersion: wakeline.io/v1alpha1
kind: Notifier
metadata:
  name: on-call
spec:
  occasions: [late, failed, recovered]
  slack:
    urlSecret: {name: slack, key: url}
