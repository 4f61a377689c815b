package shim

import (
	"sort"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
)

// How much of a log the kubelet takes for FallbackToLogsOnError.
const lastWordsBytes, lastWordsLines = 2048, 80

// explanation is what the termination message would be without the shim.
type explanation struct {
	text string
	// fromLog says that its end matters more than its start.
	fromLog bool
}

func (s *step) explanation(ended outcome) explanation {
	if ended.failure != nil {
		return explanation{text: ended.failure.Error()}
	}
	own, _ := readAtMost(openOutput, s.MessagePath, protocol.MaxMessageBytes) // Its start will do.
	own = strings.TrimPrefix(own, protocol.Joined)
	if own != "" || ended.code == 0 || !s.LogAsMessage {
		return explanation{text: own}
	}
	lines := strings.Split(s.lastWords.text(), "\n")
	return explanation{text: strings.Join(lines[max(0, len(lines)-lastWordsLines):], "\n"), fromLog: true}
}

func (e explanation) cutTo(size int) string {
	size = min(size, len(e.text))
	if e.fromLog {
		return strings.ToValidUTF8(e.text[len(e.text)-size:], "")
	}
	return strings.ToValidUTF8(e.text[:size], "")
}

// fit frames a report with as much of the explanation as there is room for. It reports whether that is enough of it.
func fit(report protocol.Report, why explanation, room int) (message string, fits bool) {
	framed := func(size int) string {
		report.Message = why.cutTo(size)
		return report.Framed()
	}
	tooMuch := sort.Search(len(why.text)+1, func(size int) bool { return len(framed(size)) > room })
	return framed(max(0, tooMuch-1)), tooMuch > min(len(why.text), room/8)
}
