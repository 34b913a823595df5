package cli

import (
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/ui/progress"
)

// epicEffects lists the journal by the numbers that --redo takes.
func (a *app) epicEffects(c *cli.Context, summary epic.Summary) error {
	if !journal.Exists(summary.Dir) {
		return refused(fmt.Errorf("%s has no journal; `hmz epic log` shows what it did", summary.Name))
	}
	history, err := journal.Read(summary.Dir)
	if err != nil {
		return refused(err)
	}
	rows := table{{"N", "EFFECT", "ENDED", "ABOUT", "WHERE"}}
	for _, entry := range history.Entries() {
		ended := "ok"
		if entry.Error != nil {
			ended = string(entry.Error.Kind)
		}
		rows.add(strconv.Itoa(entry.Number), entry.Op, ended, progress.Line(entry.About, proseWidth), entry.Where)
	}
	return a.printList(c, history.Entries(), rows)
}
