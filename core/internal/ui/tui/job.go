package tui

import (
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/shell"
	"hmz.local/core/internal/ui/tui/styled"
)

// A job is the page of the latest command that the user typed after a "!".
// No agent sees it, and it is not in the epic. esc or ctrl+c interrupts it, and a second press ends it by force.
type job struct {
	pager
	line    string
	began   time.Time
	command *shell.Command // nil until it has started
	shown   int64          // how much output there was when the pager got its lines
	outcome string         // styled; "" while the command runs
}

func (j *job) running() bool { return j != nil && j.outcome == "" }

// start runs the job's line. If it cannot be started, the reason goes to refuse.
func (j *job) start(workspace string, refuse func(error) tea.Cmd) tea.Cmd {
	j.began = time.Now()
	j.following = true
	return background(func() (*shell.Command, error) { return shell.Start(workspace, j.line) }, func(command *shell.Command, err error) tea.Cmd {
		if err != nil {
			j.outcome = styled.Red.Paint("not started")
			return refuse(err)
		}
		j.command = command
		return background(func() (int, error) { return command.Wait(), nil }, func(status int, _ error) tea.Cmd {
			style := styled.Green
			if status != 0 {
				style = styled.Red
			}
			j.outcome = style.Paint(progress.Dotted(fmt.Sprint("status ", status), progress.Elapsed(time.Since(j.began))))
			return nil
		})
	})
}

func (j *job) interrupt() {
	if j.command != nil {
		j.command.Interrupt()
	}
}

func (j *job) rows(width, height int) []styled.Row {
	state := j.outcome
	if j.running() {
		state = accent.Paint(spinner()) + " " + styled.Dim.Paint(progress.Elapsed(time.Since(j.began)))
	}
	j.heading = styled.Ends((styled.Bold|styled.Magenta).Paint("! ")+styled.Bold.Line(j.line), state, width)
	if j.command != nil && j.command.Written() != j.shown {
		j.shown = j.command.Written()
		j.lines = j.lines[:0]
		if j.shown > shell.MaxOutput {
			j.lines = append(j.lines, styled.Span{Text: "… only the last 1 MiB is kept", Style: styled.Dim})
		}
		for line := range strings.Lines(j.command.Output()) {
			line = strings.TrimRight(line, "\r\n")
			j.lines = append(j.lines, styled.Span{Text: line[strings.LastIndexByte(line, '\r')+1:]}) // a progress bar overwrites its line
		}
	}
	return j.pager.rows(width, height)
}
