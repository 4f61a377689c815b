// Command wakeline-shim runs inside a step's pod, and captures the step's outputs.
package main

import (
	"os"

	"github.com/wakeline/wakeline/shim"
)

func main() { os.Exit(shim.Main(os.Args[1:], nil)) }
