package cli

import "github.com/spf13/cobra"

func replayCommands() []*cobra.Command { return nil }
