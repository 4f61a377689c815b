// Command wakeline is the service and its CLI.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/wakeline/wakeline/adapters/local"
	"github.com/wakeline/wakeline/cli"
	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

// The local runner starts this same program under two other names, so that one file is all that it needs.
func main() {
	switch filepath.Base(os.Args[0]) {
	case filepath.Base(protocol.ImagePath):
		os.Exit(shim.Main(os.Args[1:]))
	case local.SupervisorName:
		if err := local.Supervise(os.Args[len(os.Args)-1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		// The live heap is small, so at Go's default a busy service would collect all the time.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(200)
		}
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
}
