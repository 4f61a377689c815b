// Package release tries what `make release` makes, and `go install`, as somebody without the checkout would.
package release
