"""Reads the file of the plan flow, tells a worker its part, and names what is left undone."""

load("_checklist.star", "parse")
load("_items.star", "conclude", "row")

WORK = """Do this item of a plan, and no other. Do not commit, and do not edit the plan.

%s

For context, from %s:

%s"""

OPTIONAL = "The plan marks this item as optional. Do it if it is worth doing. If it is not, change nothing and say why."

# How many bytes of the plan the worker gets, besides the item itself.
OPENING = 8000  # from the top of the file
OWN_SECTION = 12000  # from the item's own heading
OUTER_SECTION = 3000  # from each heading above that
AROUND = 2000  # before the item, and after it

def read_plan(ctx):
    """Returns the plan as parse() does, and prints the lines that will be left out. It fails if the file is no plan."""
    file = ctx.params.file
    data = attempt(ctx.workspace.read, file)
    if not data.ok:
        fail("%s; write the checklist there, or name it with -p file=PATH" % data.error.message)
    if "\0" in data.value:
        fail("%s is not UTF-8 text (it may be UTF-16, which some editors call Unicode); save it as UTF-8" % file)
    plan = parse(data.value)
    if plan["unclosed"]:
        fail("%s: %s; close it" % (file, plan["unclosed"]))
    for item in plan["items"]:
        if str(bytes(item["text"])) != item["text"]:  # str() replaces what is not UTF-8
            fail("%s:%d: this item is not UTF-8 text, so the worker could not read it; save the file as UTF-8" % (file, item["line"]))

    for line in plan["named"]:
        print("%s:%d: left out, since %s: %s" % (file, line["line"], line["why"], line["text"][:200]))
    if not plan["items"] and not plan["ticked"]:
        fail("%s has no checklist; write each item as a line like: - [ ] Add a test" % file)
    return plan

def named_rows(ctx, plan):
    """Returns a row for each line that was left out, other than examples in code blocks and comments."""
    lines = [line for line in plan["named"] if not line["hidden"]]
    return [row(line["text"][:200], "skipped", "%s:%d: %s" % (ctx.params.file, line["line"], line["why"])) for line in lines]

def report_nothing_to_do(ctx, plan):
    """Says that the plan has no open item, and returns the flow's value."""
    if not plan["named"]:
        print("Every item in %s is ticked." % ctx.params.file)
        return []
    print("Nothing was done. To have a line that was left out done, write it like: - [ ] Add a test")
    rows = named_rows(ctx, plan)
    return conclude(rows) if rows else []

def left_open(ctx, plan):
    """Returns rows for the closing table: the lines that were left out, and the boxes added during the run."""
    data = attempt(ctx.workspace.read, ctx.params.file)
    if not data.ok:
        return named_rows(ctx, plan)
    latest = parse(data.value)
    known = set([key for item in plan["items"] for keys in item["box_keys"] for key in keys])

    rows = named_rows(ctx, latest)
    for item in latest["items"]:
        is_known = [any([key in known for key in keys]) for keys in item["box_keys"]]
        if not all(is_known):
            rows.append(row(item["title"], "not started", "the plan changed during the run; run it again"))
    return rows

def task_of(ctx, item):
    """Returns what the worker is to do and the reviewer is to judge."""
    where = "This item is on line %d of %s" % (item["line"], ctx.params.file)
    if item["headings"]:
        where += ", under: " + " > ".join([line["heading"] for line in item["headings"]])
    return "\n\n".join([part for part in [item["text"], where, ctx.task.strip()] if part])

def work_prompt(ctx, plan, item):
    task = task_of(ctx, item)
    if item["optional"]:
        task += "\n\n" + OPTIONAL
    return WORK % (task, ctx.params.file, excerpt(plan, item))

def excerpt(plan, item):
    """Returns the plan's opening, the item's headings with their notes, and the item's surroundings."""
    text, lines = plan["text"], plan["lines"]
    start = lines[item["line"] - 1]["at"]
    end = lines[item["end"]]["at"] if item["end"] < len(lines) else len(text)

    spans = [(0, OPENING), (start - AROUND, min(end, start + AROUND)), (end, end + AROUND)]
    for heading in item["headings"]:
        size = OWN_SECTION if heading["number"] == item["headings"][-1]["number"] else OUTER_SECTION
        spans.append((heading["at"], heading["at"] + size))

    parts, shown = [], 0
    for begin, stop in sorted(spans):
        begin = max(word_start(text, begin), shown)
        stop = word_start(text, stop)
        if begin >= stop:
            continue
        if begin > shown:
            parts.append("\n[…]\n")
        parts.append(text[begin:stop])
        shown = stop
    if shown < len(text):
        parts.append("\n[…]")
    return "".join(parts).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

def word_start(text, at):
    """Moves an offset back to the start of its line or word, or at least of its character."""
    if at <= 0 or at >= len(text):
        return max(0, min(at, len(text)))
    for separator in ("\n", "\r", " "):
        found = text.rfind(separator, max(0, at - 200), at)
        if found >= 0:
            return found + 1
    while at > 0 and list(text[at].elem_ords())[0] >> 6 == 2:
        at -= 1
    return at
