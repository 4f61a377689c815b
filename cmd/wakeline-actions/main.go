// Command wakeline-actions runs inside a step's pod, and carries out a resource, http or data template.
package main

import (
	"os"

	"github.com/wakeline/wakeline/shim/actions"
	"github.com/wakeline/wakeline/shim/actions/resource"
)

func main() { os.Exit(actions.MainWith(os.Args[1:], resource.Run)) }
