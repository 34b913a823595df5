"""What the tests of plan check about reading and ticking a checklist."""

load("_checklist.star", "parse", "tick_edits")

def texts(plan):
    return [item["text"] for item in parse(plan)["items"]]

def named(plan):
    return [line["line"] for line in parse(plan)["named"]]

def with_ticked(text, item):
    """Returns text with the edits of tick_edits() made, and every other byte as it was."""
    parts, done = [], 0
    for at, old, new in tick_edits(text, item):
        parts += [text[done:at], new]
        done = at + len(old)
    return "".join(parts) + text[done:]

def all_ticked(plan):
    for item in parse(plan)["items"]:
        plan = with_ticked(plan, item)
    return plan

def lists():
    for plan, want in {
        "\ufeff* [ ] a\r\n+   [ ] é \r\n1. [X] c\r\n12)\t[ ] d": ["a", "é", "d"],
        "- [ ] Return Promise<Array<string>>\n- [ ] b\n  see <https://b.test>": ["Return Promise<Array<string>>", "b\n  see <https://b.test>"],
        "- [x] a\r- [ ] b\r  more\r- [ ] c": ["b\n  more", "c"],
        "- [ ] a\n  more\n\n\t- [ ] sub\n\nProse\n  - [ ] b": ["a\n  more\n\n\t- [ ] sub", "b"],
        "- [ ] a\nwrapped\n# Next\n- plain\n  - [ ] b\n- other": ["a\nwrapped", "b"],
        "- [x] a\n  - [ ] left over\n  - [x] c": ["left over"],
        "- [ ] a\n  ```\n- [x] code\n  ```\n- [ ] b": ["a\n  ```\n- [x] code\n  ```", "b"],
        "- [ ] T012 [P] [US1] Write test\n  `a_test.go`\n- [ ] T013 Next\n\n- **[P]**: Parallel\n- [P] tasks differ": ["T012 [P] [US1] Write test\n  `a_test.go`", "T013 Next"],
        "- [ ] a\n> - [ ] b\n>   more\n>\n> - [ ] c": ["a", "b\n>   more", "c"],
        "## [ ] a\nnotes\n- [ ] b\n## [x] c\n- [ ] d": ["a\nnotes\n- [ ] b", "d"],
        "| | What |\n|-|-|\n| [ ] | a |\n| [x] | b |\n| c | [ ] d |": ["a", "c | d"],
        "- [x](link)\n[1] A source\n[a]: url\n[]string{}\n> [!NOTE]\n`[ ]` is a box\n-\n.": [],
    }.items():
        assert.eq(texts(plan), want)
        assert.eq(named(plan), [])
        assert.eq(texts(all_ticked(plan)), [])

def boxes():
    for box in ["[ ]", "[]", "[  ]", "[\u00a0]", "[\t]", "[-]", "[~]", "[/]"]:
        for lead in ["- ", "-", "", "• ", "-\u00a0", "1. ", "(a) ", "- 2.1 ", "> > * ", "- - ", "### ", "| "]:
            assert.eq(texts(lead + box + " Soup"), ["Soup"])
            assert.eq(all_ticked(lead + box + " Soup"), lead + "[x] Soup")
    for plan, want in {"☐ Soup": "☑ Soup", "- \\[ \\] Soup": "- \\[x\\] Soup", "**[ ] Soup**": "**[x] Soup**"}.items():
        assert.eq((texts(plan), all_ticked(plan)), (["Soup"], want))
    for box in ["[x]", "[X]", "[ x]", "[✓]", "[✔️]", "☑"]:
        plan = parse("- " + box + " Soup")
        assert.eq((plan["items"], plan["named"], plan["ticked"]), ([], [], 1))

def lines_that_are_named():
    for plan, want in {
        "- [?] a\n- [!] b\n- [>] c\n- [WIP] d\n- [ ] ~~e~~\n- [ ]\n- [P] f": [1, 2, 3, 4, 5, 6, 7],
        "- [..] a\n- [??] b\n- [Deferred] c\n- ( ) d\n- [ ](maybe) e": [1, 2, 3, 4, 5],
        "- Soup [ ]\nStep 1: [ ] Soup\n- [x] a [ ] b\n- TODO: Soup\n# TODO": [1, 2, 3, 4],
        "````md\n```\n- [ ] no\n```\n````\n~~~\n- [ ] no\n- [x] no\n~~~": [3, 7],
        "- ```\n  - [ ] no\n  ```\n```inline```": [2],
        "<!--\n- [ ] no\n-->\n<!-- - [ ] no -->": [2, 4],
        "```sh\nmake\n- [ ] swallowed\n```sh\nmake\n```": [3],
        "## Iteration 1\n### Task 1: a\nProse\n### Task 2: b\n- [x] c": [2],
    }.items():
        assert.eq((texts(plan), named(plan), parse(plan)["unclosed"]), ([], want, ""))

RALPHEX = """# Task 7: Add sign-in
## Success criteria
- [ ] People can sign in
## Steps
### Task 1: Store
- [x] table
- [x] write tests
### Task 2: Form
Notes.
- [x] page
- [ ] write tests
#### Details
- [ ] style
### Iteration 3: Polish
- [ ] write tests
## Afterwards
"""

KIRO = """- [-] 1. Model
  - [x] 1.1 Types
  - [ ]* 1.2 Property tests
    - [ ] Round trip
  - [~] 1.3 Store
    - _Requirements: 2.1_
- [ ] 2. View
- [ ]* 2.1 Snapshots
- [ ] 2.2 List
- [ ] 3. Checkpoint
"""

def other_tools():
    items = parse(RALPHEX)["items"]
    assert.eq([item["title"] for item in items], ["Task 2: Form", "Iteration 3: Polish", "People can sign in"])
    assert.eq(items[0]["text"], "Task 2: Form\nNotes.\n- [x] page\n- [ ] write tests\n#### Details\n- [ ] style")
    assert.eq(with_ticked(RALPHEX, items[0]), RALPHEX.replace("[ ] write tests\n####", "[x] write tests\n####").replace("[ ] style", "[x] style"))

    items = parse(KIRO)["items"]
    assert.eq([(item["text"], item["optional"]) for item in items], [
        ("1. Model\n  - [x] 1.1 Types\n  - [~] 1.3 Store\n    - _Requirements: 2.1_", False),
        ("1.2 Property tests\n    - [ ] Round trip", True),
        ("2. View\n- [ ] 2.2 List", False),
        ("2.1 Snapshots", True),
        ("3. Checkpoint", False),
    ])
    assert.eq(with_ticked(KIRO, items[0]), KIRO.replace("[-]", "[x]").replace("[~]", "[x]"))

def ticks_in_an_edited_plan():
    item = parse("# A\n- [ ] Test\n# B\n- [ ] Test\n  - [ ] Sub\n")["items"][1]
    for plan, want in {
        "New\n# B\n- [ ] Test\n  - [ ] Added\n  - [ ] Sub": "New\n# B\n- [x] Test\n  - [ ] Added\n  - [x] Sub",
        "# A\n- [ ] Test\n# Renamed\n- [ ] Test": "# A\n- [ ] Test\n# Renamed\n- [x] Test",
        "# A\n- [ ] Test\n# B\n- [x] Test": "# A\n- [ ] Test\n# B\n- [x] Test",
        "# A\n- [ ] Test\n": "# A\n- [ ] Test\n",
    }.items():
        assert.eq(with_ticked(plan, item), want)

# Each line that looks open has an @, which becomes a word of its own.
LINES = [
    "- [ ] @", "  * [-] é @", "> 1. [] @", "- [ ]* @", "    - [ ] 1.1 @", "- [ ] 1. @", "## [ ] @", "| [ ] | @ |", "[ ] @",
    "- [?] @", "@ [ ]", "- [ ] same", "  - [ ] same", "\t1. [x] b", "### Task 1: t", "# h", "", "```", "  ~~~", "<!--", "-->", "text", "---",
]

def any_mix_of_lines():
    seed = 1
    for _ in range(200):
        lines = []
        for number in range(1, 11):
            seed = seed * 48271 % 2147483647
            lines.append(LINES[seed % len(LINES)].replace("@", "w%d." % number))
        plan = "\n".join(lines)
        found, left_out = texts(plan), named(plan)
        for other in ["\ufeff" + plan.replace("\n", "\r\n"), plan.replace("\n", "\r")]:
            assert.eq((texts(other), named(other)), (found, left_out))

        # An open line is either named, or given to a worker and then ticked. No other line changes.
        told, after = "\n".join(found), all_ticked(plan)
        for number, (old, new) in enumerate(zip(lines, after.split("\n")), 1):
            word = "w%d." % number if "w%d." % number in old else "same"
            if word in old and number not in left_out:
                assert.contains(told, word)
                assert.contains(new, "[x]")
            else:
                assert.eq(new, old)
        assert.eq(texts(after), [])
        assert.eq(set(left_out).difference(named(after)), set())
