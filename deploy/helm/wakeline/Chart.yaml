apiVersion: v2
name: wakeline
description: Runs Argo workflows, with every transition kept in Postgres
type: application
version: 0.1.0
# The first version in which a preStop hook can sleep without a shell.
kubeVersion: ">=1.30.0-0"
keywords: [workflows, argo, postgres]
