package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// oldestMajor is the first release with gen_random_uuid and xid8 built in.
const oldestMajor = 13

const installHint = "install it with `sudo apt-get install postgresql` (Debian, Ubuntu), " +
	"`sudo dnf install postgresql-server` (Fedora, RHEL) or `sudo pacman -S postgresql` (Arch)"

// installation is one version's programs.
type installation struct {
	folder string
	major  int
}

var majorVersion = regexp.MustCompile(`\) (\d+)`)

// installations looks on PATH, and where distributions keep the servers that they leave off it. The newest is first.
func installations() []installation {
	var servers []string
	if onPath, err := exec.LookPath("postgres"); err == nil {
		servers = append(servers, onPath)
	}
	patterns := []string{
		"/usr/lib/postgresql/*/bin/postgres", "/usr/pgsql-*/bin/postgres", "/usr/libexec/postgresql*/postgres",
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // The patterns are well formed.
		servers = append(servers, matches...)
	}
	var found []installation
	for _, server := range servers {
		said, _ := exec.Command(server, "--version").Output()
		if match := majorVersion.FindSubmatch(said); match != nil {
			major, _ := strconv.Atoi(string(match[1]))
			found = append(found, installation{filepath.Dir(server), major})
		}
	}
	slices.SortStableFunc(found, func(a, b installation) int { return cmp.Compare(b.major, a.major) })
	return found
}

// choose picks the version that made the data folder, or the newest for a new one.
func choose(available []installation, data string) (installation, error) {
	if len(available) == 0 || available[0].major < oldestMajor {
		return installation{}, fmt.Errorf("PostgreSQL %d or later is not installed; %s", oldestMajor, installHint)
	}
	written, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if errors.Is(err, os.ErrNotExist) {
		return available[0], nil
	} else if err != nil {
		return installation{}, err
	}
	madeBy := strings.TrimSpace(string(written))
	for _, candidate := range available {
		if strconv.Itoa(candidate.major) == madeBy {
			return candidate, nil
		}
	}
	return installation{}, fmt.Errorf("%s was made by PostgreSQL %s, and this machine has %d, which cannot open it. Nothing has been changed. "+
		"Install PostgreSQL %[2]s beside it, convert the folder with pg_upgrade, or start afresh with another --data-dir", data, madeBy, available[0].major)
}
