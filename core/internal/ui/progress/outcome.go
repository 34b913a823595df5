package progress

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/record/board"
)

// BoardItems is how many items a board in a terminal lists.
const BoardItems = 200

// Board draws a board's items as a table, or gives "" if it has none.
func Board(b board.Board, now time.Time) string {
	rows := grid{slices.Concat([]string{"ITEM", "STATE"}, figureTitles, []string{"NOTE"})}
	for _, item := range b.Items {
		state := string(item.State)
		if item.Winner {
			state += ", winner"
		}
		indent := strings.Repeat("  ", strings.Count(item.Name, board.Separator))
		names := []string{indent + Line(item.Title, labelWidth), Line(state, labelWidth)}
		rows = append(rows, slices.Concat(names, figures(item, now), []string{Line(item.Status, 2*lineWidth)}))
	}
	if b.More > 0 {
		return rows.String() + fmt.Sprintf("and %d more\n", b.More)
	}
	return rows.String()
}

var figureTitles = []string{"TIME", "COST", "CHANGES"}

// figures returns an item's cells under figureTitles.
func figures(item board.Item, now time.Time) []string {
	took := ""
	if elapsed := item.Elapsed(now); elapsed > 0 {
		took = Elapsed(elapsed)
	}
	return []string{took, costOf(item.Cost), item.Changes()}
}

// costOf gives "" for a cost that is unknown, or nothing.
func costOf(cost *float64) string {
	if cost == nil || *cost == 0 {
		return ""
	}
	return Money(*cost)
}

// withoutPhases returns the board of the items alone.
func withoutPhases(b board.Board) board.Board {
	items := board.Board{Count: b.Count, More: b.More}
	phases := phaseSet{}
	for _, item := range b.Items {
		phases[item.Name] = item.Phase
		if !item.Phase {
			item.Name = phases.label(item.Name)
			items.Items = append(items.Items, item)
		}
	}
	return items
}

// Value draws what a flow has returned, as a table if that loses nothing and otherwise as text. It gives "" for no value.
func Value(value json.RawMessage) string {
	var text string
	var list []json.RawMessage
	switch {
	case len(value) == 0, json.Unmarshal(value, &text) == nil:
	case json.Unmarshal(value, &list) == nil && len(list) == 0:
	default:
		text = Outline(string(value))
		if rows := gridOf(value); rows != nil && !slices.ContainsFunc(rows, hasPoorCell) {
			return rows.String()
		}
	}
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return strings.TrimRight(Clean(text), "\n") + "\n"
}

// gridOf returns nil for a value that is no table. A plain object reads better as an outline.
func gridOf(value json.RawMessage) grid {
	columns, rows, ok := board.Table(value)
	if !ok || value[0] == '{' && slices.Equal(columns, []string{"name", "value"}) {
		return nil
	}
	const shortHash = 7
	commit := slices.Index(columns, "commit")
	for _, row := range rows {
		if commit >= 0 && isHash(row[commit]) {
			row[commit] = row[commit][:shortHash]
		}
	}
	for i := range columns {
		columns[i] = strings.ToUpper(columns[i])
	}
	return append(grid{columns}, rows...)
}

func isHash(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// hasPoorCell reports whether a row has a cell that was cut short, or that is itself JSON.
func hasPoorCell(row []string) bool {
	return slices.ContainsFunc(row, func(cell string) bool {
		return strings.HasSuffix(cell, "…") || strings.HasPrefix(cell, "{") || strings.HasPrefix(cell, "[{")
	})
}

// Joined draws a value that has a row for each item of the board, with the board's figures in it.
// It gives "" for any other value.
func Joined(value json.RawMessage, b board.Board, now time.Time) string {
	rows := gridOf(value)
	if rows == nil || b.Count.Total == 0 || !slices.Contains(rows[0], "ITEM") {
		return ""
	}
	items := map[string]board.Item{}
	for _, item := range b.Items {
		items[item.Name] = item
	}
	column := slices.Index(rows[0], "ITEM")
	at := len(rows[0])
	if rows[0][at-1] == "NOTE" {
		at--
	}
	rows[0] = slices.Insert(rows[0], at, figureTitles...)
	namer := board.NewTracker(board.Config{}) // it shortens and numbers the rows' names as the run did
	found := 0
	for i, row := range rows[1:] {
		item, listed := items[namer.Add(nil, row[column]).ItemName()]
		if listed {
			found++
		}
		rows[i+1] = slices.Insert(row, at, figures(item, now)...)
	}
	if found < b.Count.Total {
		return ""
	}
	return rows.String()
}
