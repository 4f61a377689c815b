// Package idle measures what workflows cost while they only wait. It needs the build tag scale.
package idle
