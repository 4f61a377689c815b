// Command wakeline-shim runs inside a step's pod: it runs the command, passes signals on, and captures the outputs.
package main

import (
	"os"

	"github.com/wakeline/wakeline/shim"
)

func main() { os.Exit(shim.Main(os.Args[1:], nil)) }
