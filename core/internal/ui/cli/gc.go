package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/run/gc"
	"hmz.local/core/internal/ui/progress"
)

func (a *app) gcCommand() *cli.Command {
	return &cli.Command{
		Name: "gc", Usage: "show what old runs take on disk, and remove it by age",
		UsageText: "hmz gc [--older-than AGE] [--only KINDS] [--remove] [--json]",
		Description: `Without --remove, nothing is removed. hmz keeps runs that are going, copies that hold
unsaved work, and whatever a remaining run needs for a resume, and says why. A run that
is removed cannot be resumed. The kind "salvage" is work rescued from deleted copies,
and "flowhomes" is the data that flows keep for themselves.

  hmz gc                            # what there is
  hmz gc --older-than 30d           # what would go
  hmz gc --older-than 30d --remove`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "older-than", Usage: "pick what has not changed for `AGE`, such as 12h, 30d or 8w; 0 is any age"},
			repeated("only", "", "look only at these `KINDS`: "+strings.Join(gcKindNames(), ", ")),
			toggle("remove", "remove what --older-than picks"),
			jsonFlag(),
		},
		Action: a.action(0, 0, interruptible(inWorkspace(a.gc))),
	}
}

func gcKindNames() []string { return each(gc.Kinds(), func(k gc.Kind) string { return string(k) }) }

func gcOptions(c *cli.Context) (options gc.Options, err error) {
	options.Remove = c.Bool("remove")
	if c.IsSet("older-than") {
		if options.OlderThan, err = parseAge(c.String("older-than")); err != nil {
			return options, err
		}
	} else if options.Remove {
		return options, misused("--remove needs an age, such as --older-than 30d")
	}
	if !c.IsSet("only") {
		options.Kinds = gc.Kinds()
		return options, nil
	}
	for name := range strings.SplitSeq(strings.Join(c.StringSlice("only"), ","), ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(gcKindNames(), name) {
			return options, misused("--only has no kind %.80q; %s", name, suggest.Hint(name, gcKindNames()))
		}
		options.Kinds = append(options.Kinds, gc.Kind(name))
	}
	return options, nil
}

// parseAge reads an age in hours, days or weeks. It refuses the 30 and 6m that a budget takes for seconds and
// minutes, since a user who meant days or months would lose everything.
func parseAge(text string) (time.Duration, error) {
	if fits, _ := regexp.MatchString(`(?i)^(0|(\d+(\.\d+)?[hdw])+)$`, strings.TrimSpace(text)); !fits {
		return 0, misused("--older-than %.80q is not an age; give hours, days or weeks, such as 12h, 30d or 8w, or 0 for any age", text)
	}
	age, err := budget.ParseDuration(text)
	if err != nil {
		return 0, misused("--older-than: %w", err)
	}
	return age, nil
}

func (a *app) gc(c *cli.Context, workspace string) error {
	options, err := gcOptions(c)
	if err != nil {
		return err
	}
	options.Workspace = workspace
	options.Warn = func(err error) { a.tell("hmz gc: %v", err) }
	items, fault := gc.Collect(c.Context, options)
	switch {
	case items == nil:
	case c.Bool("json"):
		err = a.printJSON(items)
	default:
		err = a.print(gcReport(items, options, c.IsSet("older-than")))
		if removable, _ := gcTotal(items, "", gc.Removable); removable > 0 && c.IsSet("older-than") {
			a.tell("\nNothing was removed. Add --remove to do so.")
		} else if removable > 0 {
			a.tell("\nNothing was removed. To see what would go by age: hmz gc --older-than 30d")
		}
	}
	if fault != nil {
		return fault
	}
	if failed, _ := gcTotal(items, "", gc.Failed); failed > 0 {
		return fmt.Errorf("%d could not be removed, for the reasons listed; mend those and run this again", failed)
	}
	return err
}

// gcTotal adds up the items of a kind and a state; "" is any.
func gcTotal(items []gc.Item, kind gc.Kind, state gc.State) (count int, bytes int64) {
	for _, item := range items {
		if cmp.Or(kind, item.Kind) == item.Kind && cmp.Or(state, item.State) == item.State {
			count, bytes = count+1, bytes+item.Bytes
		}
	}
	return count, bytes
}

func gcReport(items []gc.Item, options gc.Options, byAge bool) string {
	going, title := gc.Removable, "Would be removed"
	if options.Remove {
		going, title = gc.Removed, "Removed"
	}
	listing := func(title string, state gc.State) string {
		var lines strings.Builder
		for _, item := range items {
			if item.State == state {
				name := progress.Line(strings.TrimSpace(item.Path+" "+item.Ref), cellWidth)
				fmt.Fprintf(&lines, "%s  %9s  %s\n", item.Changed.Local().Format(time.DateOnly), byteSize(item.Bytes), name)
				if item.Reason != "" {
					fmt.Fprintf(&lines, "    %s\n", progress.Line(item.Reason, cellWidth))
				} else if item.Unfinished {
					lines.WriteString("    unfinished: without this, its run cannot be resumed\n")
				}
			}
		}
		return section(title, lines.String())
	}
	text := listing("Kept", gc.Kept) + listing("Could not be removed", gc.Failed)
	if byAge {
		text = listing(title, going) + text
	}
	rows := table{{"KIND", "FOUND", "SIZE", strings.ToUpper(string(going)), "SIZE"}}
	for _, kind := range append(gc.Kinds(), "") {
		if kind == "" || slices.Contains(options.Kinds, kind) {
			count, bytes := gcTotal(items, kind, "")
			gone, freed := gcTotal(items, kind, going)
			rows.add(cmp.Or(string(kind), "all"), strconv.Itoa(count), byteSize(bytes), strconv.Itoa(gone), byteSize(freed))
		}
	}
	return strings.TrimPrefix(text+"\n"+rows.String(), "\n")
}

func byteSize(bytes int64) string {
	size := float64(bytes)
	text := fmt.Sprintf("%d B", bytes)
	for _, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		size /= 1024
		if size >= 1 {
			text = fmt.Sprintf("%.1f %s", size, unit)
		}
	}
	return text
}
