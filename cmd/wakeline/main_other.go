//go:build !linux

// Command wakeline is here only the client of a service: running steps takes Linux.
package main

import (
	"os"

	"github.com/wakeline/wakeline/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
