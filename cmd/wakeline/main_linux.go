// Command wakeline is the service and its CLI.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/wakeline/wakeline/adapters/local"
	"github.com/wakeline/wakeline/cli"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/actions"
	"github.com/wakeline/wakeline/shim/mover"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// The local runner starts this same program under other names, so that one file is all that it needs.
func main() {
	switch filepath.Base(os.Args[0]) {
	case filepath.Base(protocol.ImagePath), filepath.Base(transfer.ImagePath):
		os.Exit(mover.Main(os.Args[1:]))
	case filepath.Base(pod.ActionsPath):
		os.Exit(actions.Main(os.Args[1:]))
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
