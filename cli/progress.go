package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressBar counts streams, on a terminal only.
type progressBar struct{ bar *progressbar.ProgressBar }

func newProgressBar(out io.Writer, doing string) progressBar {
	if terminalOf(out) == nil {
		out = io.Discard
	}
	return progressBar{progressbar.NewOptions(1,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(doing), progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("streams"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p progressBar) show(done, total int) {
	if total != p.bar.GetMax() && total > 0 {
		p.bar.ChangeMax(total)
	}
	_ = p.bar.Set(done) // The work goes on without its bar.
}

func (p progressBar) clear() { _ = p.bar.Clear() }
