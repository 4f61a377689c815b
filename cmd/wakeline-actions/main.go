// Command wakeline-actions runs inside a step's pod or a worker, and carries out resource, http, data and plugin templates.
package main

import (
	"os"

	"github.com/wakeline/wakeline/shim/actions"
	"github.com/wakeline/wakeline/shim/actions/resource"
)

func main() { os.Exit(actions.MainWith(os.Args[1:], resource.NewRunner())) }
