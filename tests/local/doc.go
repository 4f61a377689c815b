// Package local tests the wakeline program end to end with no cluster: on its embedded PostgreSQL and
// the local runner.
package local
