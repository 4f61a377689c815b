package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
)

var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")

// printable keeps users' text from acting on the terminal, or breaking a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, colourCodes.ReplaceAllString(text, ""))
}

func printableLines(text string) []string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	return lines
}

func cut(text string, longest int) string {
	count := 0
	for at := range text {
		count++
		if count == longest && len([]rune(text[at:min(len(text), at+8)])) > 1 {
			return text[:at] + "…"
		}
	}
	return text
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// terminalOf gives nil unless out is a terminal that can move its cursor.
func terminalOf(out io.Writer) *os.File {
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
}

func printTable(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // As with every print, a closed output ends the process by its signal.
}

func eventTime(at time.Time) string { return at.Local().Format("2006-01-02 15:04:05.000") }

func age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return duration.ShortHumanDuration(time.Since(since))
}

func elapsed(from, to time.Time, precision time.Duration) string {
	if from.IsZero() {
		return "-"
	}
	return max(0, cmp.Or(to, time.Now()).Sub(from)).Round(precision).String()
}
