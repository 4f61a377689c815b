// Command wakeline-artifacts is the shim of steps that have artifacts, and deletes artifacts too.
package main

import (
	"os"

	"github.com/wakeline/wakeline/shim/mover"
)

func main() { os.Exit(mover.Main(os.Args[1:])) }
