package shim

import "path/filepath"

// RememberedAttempts is how many a worker remembers.
const RememberedAttempts = rememberedAttempts

// WorkIn is `wakeline-shim work` with a folder in place of the pod's volumes.
func WorkIn(folder string) (int, error) {
	return workAsProcesses(places{script: filepath.Join(folder, "script"), work: folder})
}
