package service

import (
	"runtime"
	"runtime/debug"

	"github.com/wakeline/wakeline/api"
)

// Version describes this build, from what the Go toolchain has recorded in it.
func Version() api.Version {
	version := api.Version{Version: "(devel)", GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH}
	build, known := debug.ReadBuildInfo()
	if !known {
		return version
	}
	version.Version = build.Main.Version
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			version.GitCommit = setting.Value
		case "vcs.time":
			version.BuildDate = setting.Value
		case "vcs.modified":
			version.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
		}
	}
	return version
}
