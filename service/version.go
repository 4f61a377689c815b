package service

import (
	"runtime"
	"runtime/debug"

	"github.com/wakeline/wakeline/api/wire"
)

// deploy/release.mk sets these, since the Go toolchain records nothing of a git worktree.
var release, commit, commitDate, treeState string

// Version describes this build, from what a release or the Go toolchain has recorded in it.
func Version() wire.Version {
	version := wire.Version{
		Version: "(devel)", GoVersion: runtime.Version(), Compiler: runtime.Compiler,
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if release != "" {
		version.Version, version.GitCommit, version.BuildDate, version.GitTreeState = release, commit, commitDate, treeState
		return version
	}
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
