package e2e

import (
	"strings"
	"testing"
)

// TestPlanFormats runs plan on files as people and other tools write them.
func TestPlanFormats(t *testing.T) {
	t.Parallel()
	const task = "### Task 3: Refunds\r\nNever twice.\r\n" + "- [ ] one\r\n- [ ] two\r\n- [ ] three\r\n- [ ] four\r\n- [ ] five\r\n- [ ] write tests\r\n"
	long := "# Shop\n" + strings.Repeat("- [x] An item that was done some time ago, by someone else.\n", 390) + "## Billing\nAmounts are in cents.\n"
	cases := []struct {
		name, plan string
		code       int
		turns      int      // of the worker
		after      string   // the file afterwards; "" if it stays as it is
		said       []string // patterns in hmz's output
		told       []string // parts of the worker's prompt
	}{
		{
			name: "another mark and CR", plan: "- [x] Boil\r- [-] Price the soup\r- [?] Salt it\r- [] Serve",
			turns: 2, after: "- [x] Boil\r- [x] Price the soup\r- [?] Salt it\r- [x] Serve",
			said: []string{`done +\w{7} +Price the soup`, `skipped .*Salt it \(docs/todo.md:3: \[\?\] is neither`},
		},
		{
			name: "only a line that is left out", plan: "- [x] Boil\n- Price the soup [ ]\n",
			said: []string{`docs/todo.md:2: left out.*Price the soup`},
		},
		{
			name: "an unclosed fence", plan: "- [x] Boil\n```sh\nmake\n- [ ] Price the soup\n",
			code: 1, said: []string{`line 2 opens a code block that is never closed, and hides the item on line 4`},
		},
		{
			name: "UTF-16", plan: "\xff\xfe-\x00 \x00[\x00 \x00]\x00 \x00A\x00",
			code: 1, said: []string{`UTF-16.*save it as UTF-8`},
		},
		{
			name: "Latin-1 in an item", plan: "- [x] Boil\n- [ ] Write a r\xe9sum\xe9\n",
			code: 1, said: []string{`docs/todo.md:2: this item is not UTF-8`},
		},
		{
			name: "Latin-1 elsewhere", plan: "- [x] Write a r\xe9sum\xe9\n- [ ] Boil\n",
			turns: 1, after: "- [x] Write a r\xe9sum\xe9\n- [x] Boil\n",
		},
		{
			name: "23 KB", plan: long + "- [ ] Write the tests\n",
			turns: 1, after: long + "- [x] Write the tests\n",
			told: []string{"Shop > Billing", "Amounts are in cents.", "docs/todo.md"},
		},
		{
			name: "ralphex", plan: "\ufeff### Task 2: Cart\r\n- [x] write tests\r\n" + task,
			turns: 1, after: "\ufeff### Task 2: Cart\r\n- [x] write tests\r\n" + strings.ReplaceAll(task, "[ ]", "[x]"),
			told: []string{"Task 3: Refunds", "Never twice.", "five"},
		},
		{
			name: "Kiro", plan: "- [ ] 1. Model\n  - [ ] 1.1 Types\n  - [ ]* 1.2 Fuzz it\n  - [ ]* 1.3 Gild it\n",
			turns: 3, after: "- [x] 1. Model\n  - [x] 1.1 Types\n  - [x]* 1.2 Fuzz it\n  - [ ]* 1.3 Gild it\n",
			said: []string{`skipped .*1.3 Gild it \(it is optional`}, told: []string{"marks this item as optional"},
		},
		{
			name: "spec-kit", plan: "## Phase 1\n- [X] T001 Begin\n- [ ] T002 [P] [US1] Model\n## Notes\n- [P] tasks = different files\n",
			turns: 1, after: "## Phase 1\n- [X] T001 Begin\n- [x] T002 [P] [US1] Model\n## Notes\n- [P] tasks = different files\n",
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			skipAsSlow(t, "another_mark_and_CR", "Latin-1_elsewhere", "23_KB")
			t.Parallel()
			s := newSample(t, map[string]string{"docs/todo.md": c.plan})
			worker := s.agent("worker", "- {when: \"plan.\\n\\n1.3 Gild\", say: It adds nothing.}\n- run: echo work >> work.txt")
			reviewer := s.agent("reviewer", "- value: {done: true, notes: Good.}")
			s.exec(c.code, c.said, "-f", "plan", "-a", worker, "-a", reviewer, "-p", "file=docs/todo.md")

			log := s.Run("epic", "log").Stdout
			if got := strings.Count(log, "Do this item of a plan"); got != c.turns {
				t.Errorf("the worker got %d items, want %d:\n%s", got, c.turns, log)
			}
			if strings.Contains(log, "Every item") {
				t.Errorf("the run says that every item is ticked:\n%s", log)
			}
			for _, part := range c.told {
				if !strings.Contains(log, part) {
					t.Errorf("the worker was not told %q", part)
				}
			}
			if c.after == "" {
				c.after = c.plan
			}
			s.expect(map[string]string{"cat docs/todo.md": c.after, "git show HEAD:docs/todo.md": c.after})
		})
	}
}
