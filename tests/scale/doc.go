// Package scale measures the service on a database of a million finished workflows. It needs the build tag scale.
package scale
