package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

// treeRoom is how many nodes are shown after one event.
const treeRoom = 30

func printStanding(out io.Writer, run *projections.Run) {
	fmt.Fprintf(out, "\n%s is %s\n", printable(run.Stream.Name), run.Phase)
	rows, dropped := fitRows(treeRows(run.Workflow), treeRoom)
	if len(rows) > 0 {
		withClockStopped(run, run.UpdatedAt, func() { printTree(out, rows, false) })
	}
	if dropped > 0 {
		fmt.Fprintf(out, "and %d more\n", dropped)
	}
	fmt.Fprintln(out)
}

func (s *session) stepThrough(ctx context.Context, path string, trees bool) error {
	out := bufio.NewWriter(s.out)
	run, err := replay.ReadFile(path, func(file *replay.Reader) (*projections.Run, error) {
		run := projections.NewRun(file.Stream)
		return run, file.Each(func(entry projections.Entry) bool {
			run.Apply(entry.Record())
			printEntry(out, entry)
			if trees {
				printStanding(out, run)
			}
			return ctx.Err() == nil
		})
	})
	err = cmp.Or(err, ctx.Err())
	if err == nil && !trees {
		fmt.Fprintln(out)
		printRun(out, run, projections.Moment{})
	}
	flushErr := out.Flush()
	return cmp.Or(err, flushErr)
}

func (s *session) stepByHand(ctx context.Context, path string) error {
	var history []projections.Entry
	run, err := replay.ReadFile(path, func(file *replay.Reader) (*projections.Run, error) {
		return projections.NewRun(file.Stream), file.Each(func(entry projections.Entry) bool {
			history = append(history, entry)
			return true
		})
	})
	if err != nil {
		return err
	}
	answers := linesOf(s.in)
	for target := 1; ; {
		if target < run.Version {
			run = projections.NewRun(run.Stream)
		}
		for _, entry := range history[run.Version:target] {
			run.Apply(entry.Record())
		}
		printEntry(s.out, history[target-1])
		printStanding(s.out, run)
		fmt.Fprintf(s.out, "[%d/%d] Enter: next, b: back, e: end, a version or a time: go there, q: quit > ", target,
			len(history))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case answer, open := <-answers:
			if !open || answer == "q" || (answer == "" && target == len(history)) {
				return nil
			}
			target, err = stepTo(history, target, answer)
			if err != nil {
				fmt.Fprintln(s.out, printable(err.Error()))
			}
		}
	}
}

// stepTo gives the version that an answer asks for, or stays where it is.
func stepTo(history []projections.Entry, from int, answer string) (int, error) {
	if to, isKey := map[string]int{"": from + 1, "b": max(1, from-1), "e": len(history)}[answer]; isKey {
		return to, nil
	}
	at, err := projections.ParseMoment(answer)
	reached := 0
	for reached < len(history) && at.Includes(history[reached].Version, history[reached].Time) {
		reached++
	}
	if err != nil {
		return from, err
	}
	if err := at.Check(reached); err != nil {
		return from, err
	}
	return reached, nil
}

// linesOf reads apart, since a read of a terminal cannot be interrupted.
func linesOf(in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			lines <- strings.TrimSpace(scanner.Text())
		}
	}()
	return lines
}
