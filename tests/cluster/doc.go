// Package cluster tests Wakeline on a real Kubernetes. It needs the build tag `cluster`, and a test
// cluster on which .ci/serve has run: `make cluster-test` does all that. Each test has a namespace, a
// database and a Wakeline process of its own, so that it can kill that as it likes.
package cluster
