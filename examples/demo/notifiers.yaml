# scripts/demo puts the URL of examples/receiver in the place of this one.
apiVersion: wakeline.io/v1alpha1
kind: Notifier
metadata: {name: on-call, namespace: data}
spec:
  occasions: [failed, recovered, late]
  webhook: {url: "https://hooks.example/on-call"}
---
apiVersion: wakeline.io/v1alpha1
kind: Notifier
metadata: {name: releases, namespace: platform}
spec:
  occasions: [approval, trouble]
  webhook: {url: "https://hooks.example/releases"}
---
# Its receiver is down, so it needs attention, and keeps what it has to send.
apiVersion: wakeline.io/v1alpha1
kind: Notifier
metadata: {name: change-log, namespace: platform}
spec:
  occasions: [approval]
  webhook: {url: "https://hooks.example/down"}
