// Package upgrade tests today's build against the release 86e170a: on what that stored, and beside it while it runs.
package upgrade
