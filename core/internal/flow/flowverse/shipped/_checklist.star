"""Finds the open items of a Markdown plan, and ticks them. docs/reference/shipped-flows.md has the rules."""

load("_markdown.star", "LEADERS", "has_stray_box", "is_prose", "read_lines")

# A line that begins with one of these looks like work to do, though it has no box.
TODO_MARKS = ("TODO", "( )", "🚧", "⏳")

def parse(text):
    """Reads a plan, given the file's content. It returns a dict:

      items     the open items, in the order in which to do them
      named     the lines that look open but belong to no item: each has a line, a text, a why,
                and "hidden" if it is in a code block or a comment
      ticked    how many boxes are ticked
      unclosed  a complaint, if a fence or a comment that is never closed hides an open box
      text      the content
      lines     as read_lines() gives them

    An item has a title, a text, its first and last line ("line" and "end"), the "headings"
    above it, and whether it is "optional".
    """
    lines, opener = read_lines(text)
    drop_legend(lines)
    place_lines(lines)
    items = collect_items(lines)

    # As in ralphex, the boxes outside a plan's tasks, such as its criteria of success, come last.
    items = [item for item in items if item["in_task"]] + [item for item in items if not item["in_task"]]
    named = [{"line": line["number"], "text": line["words"], "why": line["why"], "hidden": line["hidden"]} for line in lines if line["why"]]

    unclosed = ""
    hidden = [line for line in lines[opener["number"]:] if line["why"]] if opener else []
    if hidden:
        unclosed = "line %d opens %s that is never closed, and hides the item on line %d" % (opener["number"], opener["hidden"], hidden[0]["number"])
    ticked = [box for line in lines for box in line["boxes"] if box["state"] == "done" and not line["hidden"]]
    return {"items": items, "named": named, "ticked": len(ticked), "unclosed": unclosed, "text": text, "lines": lines}

def tick_edits(text, item):
    """Returns the edits that tick an item in text, a plan that may have changed since the item was read.

    Each is (offset, old bytes, new bytes), in the file's order. There is none for a box that
    is ticked or gone, that was added since, or that can no longer be told from its namesakes.
    """
    lines, _ = read_lines(text)
    drop_legend(lines)
    place_lines(lines)
    by_key = {key: line for line in lines for key in line["keys"]}

    found = {}
    for keys in item["box_keys"]:
        matches = [by_key[key] for key in keys if key in by_key]
        for box in open_boxes(matches[0]) if matches else []:
            found[box["at"]] = box

    return [(at, found[at]["was"], found[at]["ticked"]) for at in sorted(found)]

def drop_legend(lines):
    """Takes the box from lines such as "- [P] tasks run in parallel", in a plan that tags its items as spec-kit does."""
    if not any(["[P]" in box["title"] for line in lines for box in line["boxes"]]):
        return
    for line in lines:
        line["boxes"] = [box for box in line["boxes"] if box["was"] != "[P]"]

def is_task_heading(line):
    """Reports whether the line is like "### Task 3: Title" or "### Iteration 2a"."""
    words = line["heading"].lstrip("*_ ").split(None, 2)
    if line["level"] < 2 or len(words) < 2 or words[0].lower() not in ("task", "iteration"):
        return False
    label = words[1].lstrip("#")
    return label[:1].isdigit() or label.endswith(":") and len(label) <= 4

def open_boxes(line):
    return [box for box in line["boxes"] if box["state"] == "open"]

def place_lines(lines):
    """Gives each line the "headings" above it, and the "keys" that find its box in an edited plan.

    A key holds the title, its rank among its namesakes and their number: first among
    those under the same heading, then in the whole plan. A tick changes no key.
    """
    above, namesakes = [], {}
    for line in lines:
        if line["level"]:
            above = [heading for heading in above if heading["level"] < line["level"]]
        line.update(headings = above, keys = [])
        if line["boxes"] and not line["hidden"]:
            title = line["boxes"][0]["title"]
            heading = above[-1]["heading"] if above else ""
            namesakes.setdefault(("section", heading, title), []).append(line)
            namesakes.setdefault(("plan", title), []).append(line)
        if line["level"]:
            above = above + [line]

    for scope in ("section", "plan"):
        for name, group in namesakes.items():
            for rank, line in enumerate(group if name[0] == scope else []):
                line["keys"].append((name, rank, len(group)))

def why_not_work(line):
    """Returns why a line that looks open is not taken as work, or "" for any other line."""
    boxes = [box for box in line["boxes"] if box["state"] != "done"]
    if line["hidden"]:
        looks_open = boxes or has_stray_box(line["words"].lstrip("`"))
        return "it is in " + line["hidden"] if looks_open else ""
    if line["words"].lstrip(LEADERS).startswith("[ ]("):
        return "its box is written like a link"
    if not line["boxes"]:
        return "its box does not begin the line" if has_stray_box(line["words"]) else ""
    if not boxes:
        return "it has a second box" if has_stray_box(line["boxes"][0]["title"]) else ""

    unknown = [box["was"] for box in boxes if box["state"] == "unknown"]
    title = boxes[0]["title"]
    if unknown:
        return "%s is neither open nor ticked" % unknown[0]
    if not title:
        return "it has no text"
    if title.startswith("~~") and title.count("~~") == 2:
        return "it is struck out"
    return ""

def holds(item, line, previous):
    """Reports whether a line is part of an item that has reached the line before it."""
    first = item["first"]
    if first["level"]:
        ends_task = is_task_heading(line) and not first["boxes"]
        return not line["level"] or line["level"] > first["level"] and not ends_task
    if first["words"].startswith("|"):
        return False
    if not line["words"] or line["continues_block"] or line["outer_indent"] > first["outer_indent"]:
        return True
    if line["quotes"] != first["quotes"]:
        return False
    if line["indent"] > first["indent"]:
        return True
    if line["boxes"] and not line["level"]:
        return is_numbered_under(line["boxes"][0]["title"], item["title"])
    is_wrapped = previous["words"] and not previous["hidden"] and is_prose(line)
    return bool(is_wrapped)

def is_numbered_under(title, parent):
    """Reports whether title is like "2.1 …" and parent like "2. …". Kiro may not indent the former."""
    number = parent.partition(" ")[0]
    if not number.endswith(".") or not number[:-1].isdigit():
        return False
    return title.startswith(number) and title[len(number):len(number) + 1].isdigit()

def new_item(line, title, optional):
    return {
        "title": title,
        "optional": optional,
        "line": line["number"],
        "headings": line["headings"],
        "in_task": any([is_task_heading(heading) for heading in line["headings"] + [line]]),
        "first": line,
        "parts": [],
        "has_box": False,
        "box_keys": [],
    }

def collect_items(lines):
    """Returns the open items in the file's order, and notes in each line "why" it is left out, if it is."""
    items = []
    reading = []  # the item that is being read, and then an optional one inside it
    for i, line in enumerate(lines):
        while reading and not holds(reading[-1], line, lines[i - 1]):
            reading.pop()

        line["why"] = why_not_work(line)
        boxes = [] if line["why"] or line["hidden"] else open_boxes(line)
        inside_optional = reading and reading[-1]["optional"]
        if boxes and (not reading or boxes[0]["optional"] and not inside_optional):
            reading.append(new_item(line, boxes[0]["title"], boxes[0]["optional"]))
            items.append(reading[-1])
        elif not reading and not line["boxes"] and is_task_heading(line):
            reading.append(new_item(line, line["heading"], False))
            items.append(reading[-1])

        for item in reading if line["boxes"] and not line["hidden"] else []:
            item["has_box"] = True
        if reading:
            reading[-1]["parts"].append(line)
            if boxes:
                reading[-1]["box_keys"].append(line["keys"])
        elif looks_like_todo(line):
            line["why"] = "it has no box"

    for item in items:
        if is_boxless_task(item, lines):
            item["first"]["why"] = "this task has no box"
    return [finished(item) for item in items if item["box_keys"]]

def looks_like_todo(line):
    if line["why"] or line["hidden"] or line["level"] or is_prose(line):
        return False
    return line["words"].lstrip(LEADERS).startswith(TODO_MARKS)

def is_boxless_task(item, lines):
    """Reports whether the item is a task that has no box, and no tasks below it."""
    if item["has_box"]:
        return False
    end = item["parts"][-1]["number"]
    return end == len(lines) or lines[end]["level"] <= item["first"]["level"]

def finished(item):
    """Returns the item with its text, and without what only collect_items() needs."""
    parts = item.pop("parts")
    item.pop("first")
    item.pop("has_box")
    notes = [line["text"] for line in parts[1:]]
    while notes and not notes[-1].strip("> \t"):  # an empty line, perhaps of a quote
        notes.pop()
    item["text"] = "\n".join([item["title"]] + notes).rstrip()
    item["end"] = parts[-1]["number"]
    return item
