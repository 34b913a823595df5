"""Reads Markdown line by line, for its headings and its boxes."""

SPACES = " \t\u00a0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"

# What may stand before a box: the marks of lists, quotes and emphasis.
BULLETS = "-*+•◦▪‣·–—"
LEADERS = SPACES + BULLETS + ">_"

# Kiro marks a task in progress with "-" and a queued one with "~". Obsidian has "/" for the former.
OPEN_MARKS = ("", "-", "~", "/")
DONE_MARKS = ("x", "✓", "✔", "✔\ufe0f", "✅", "☑", "√", "done")

# Besides any single character and any punctuation, these words make a box of a pair of brackets.
STATE_WORDS = (
    "todo", "to do", "to-do", "tbd", "open", "pending", "next", "wip", "doing", "started", "partial", "in progress", "in-progress",
    "blocked", "on hold", "later", "deferred", "failed", "skip", "skipped",
)

# Boxes that have no plain brackets: the box, whether it is open, and what it is once ticked.
DRAWN_BOXES = [
    ("☐", "open", "☑"),
    ("□", "open", "☑"),
    ("⬜", "open", "☑"),
    ("🔲", "open", "☑"),
    ("\\[ \\]", "open", "\\[x\\]"),
    ("\\[ ]", "open", "\\[x]"),
    ("☑", "done", ""),
    ("☒", "done", ""),
    ("\\[x\\]", "done", ""),
    ("\\[x]", "done", ""),
]

# In the middle of a line, these still look like an open box.
OPEN_BOXES = ("[ ]", "[\u00a0]", "☐", "［ ］", "［\u3000］", "【 】")

def after_leaders(words):
    """Returns words without the bullets, numbers and quote marks that lead it."""
    words = words.lstrip(LEADERS)
    number, _, _ = words[:12].partition("[")
    number = number.strip(LEADERS).strip("()")
    if number and "[" in words[:12] and is_list_number(number):
        return words[words.index("["):]
    return words

def is_list_number(word):
    """Reports whether word is like "3", "3.", "2.1" or "a."."""
    return not word.strip("0123456789.") or len(word.rstrip(".")) == 1 and word[0].islower()

def bracketed_box(words):
    """Returns the box that words begins with, as it is written, and its state. Both are "" if there is none."""
    end = words.find("]", 0, 16)
    if not words.startswith("[") or end < 0:
        return "", ""
    box, after = words[:end + 1], words[end + 1:end + 2]
    mark = box[1:-1].strip(SPACES).lower()
    if after == "(" or after == ":" and mark:  # a link
        return "", ""
    if box == "[]" and after.isalnum():  # code, such as []string
        return "", ""
    if mark in OPEN_MARKS:
        return box, "open"
    if mark in DONE_MARKS:
        return box, "done"
    is_character = len(list(mark.rstrip("\ufe0f").codepoints())) == 1
    is_punctuation = not mark.strip(".?!_-~*/<>=# ")
    if is_character and not mark.isdigit() or is_punctuation or mark in STATE_WORDS:
        return box, "unknown"
    return "", ""

def read_box(text, at):
    """Returns the box that text begins with, or None. at is where text is in the file.

    A box has its offset "at", its spelling "was", its spelling once ticked, its state
    ("open", "done" or "unknown"), whether it is optional, and the title that follows it.
    """
    words = after_leaders(text)
    was, state = bracketed_box(words)
    ticked = "[x]"
    for drawn in [] if was else DRAWN_BOXES:
        if words.startswith(drawn[0]):
            was, state, ticked = drawn
    if not was:
        return None

    lead = text[:len(text) - len(words)]
    title = words[len(was):].removeprefix("\ufe0f")
    optional = title.startswith(("* ", "\\* ")) and not lead.endswith("*")
    if optional:
        title = title.partition(" ")[2]
    if lead.endswith("**"):
        title = title.replace("**", "", 1)
    return {"at": at + len(lead), "was": was, "ticked": ticked, "state": state, "optional": optional, "title": title.strip(SPACES)}

def read_row(text, at):
    """Returns the boxes of a table's row. The row's words are the title of each."""
    boxes, words = [], []
    for cell in text.split("|"):
        box = read_box(cell, at)
        if box:
            boxes.append(box)
        words.append(box["title"] if box else cell.strip(SPACES + ">"))
        at += len(cell) + 1
    title = " | ".join([word for word in words if word])
    return [dict(box, title = title) for box in boxes]

def has_stray_box(text):
    """Reports whether text has an open box anywhere, other than in `code`."""
    parts = text.split("`")
    unpaired = parts[-1] if len(parts) % 2 == 0 else ""
    prose = ("".join(parts[::2]) + unpaired).replace("[ ](", "")
    if "type=\"checkbox\"" in prose and "checked" not in prose:
        return True
    return any([box in prose for box in OPEN_BOXES])

def opened(words):
    """Returns what closes the code fence or comment that this line opens, or ""."""
    if words.startswith("<!--"):
        return "" if "-->" in words else "-->"
    if not words.startswith(("```", "~~~")):
        return ""
    info = words.lstrip(words[0])
    if words[0] in info:  # it is closed on the same line
        return ""
    return words.removesuffix(info)

def closes(closer, words):
    if closer == "-->":
        return closer in words
    return words.startswith(closer) and not words.strip(closer[0])

def split_lines(text):
    """Returns each line's offset and text. A line ends with LF, CRLF or CR."""
    lines, at = [], 0
    for chunk in text.split("\n"):
        start = at
        for line in chunk.removesuffix("\r").split("\r"):
            lines.append((start, line))
            start += len(line) + 1
        at += len(chunk) + 1
    return lines

def width(margin):
    return len(list(margin.replace("\ufeff", "").replace("\t", "    ").codepoints()))

def read_line(number, at, text):
    words = text.lstrip(SPACES + ">")
    margin = text[:len(text) - len(words)]
    line = {
        "number": number,
        "at": at,
        "text": text.lstrip("\ufeff"),
        "words": words,
        "indent": width(margin),
        "outer_indent": width(margin.partition(">")[0]),
        "quotes": margin.count(">"),
        "level": 0,
        "heading": "",
        "boxes": [],
        "hidden": "",
        "continues_block": False,
    }
    if words.startswith("|"):
        line["boxes"] = read_row(text, at)
        return line

    rest = words.lstrip("#")
    level = len(words) - len(rest)
    box = read_box(rest, at + len(text) - len(rest))
    if box:
        line["boxes"] = [box]
    if level > 0 and level <= 6 and rest[:1].isspace() and line["indent"] < 4:
        line["level"] = level
        line["heading"] = box["title"] if box else rest.strip(SPACES + "#")
    return line

def is_prose(line):
    """Reports whether the line is plain words, which begin no block of their own."""
    words = line["words"]
    if not words or line["level"] or line["boxes"] or line["hidden"]:
        return False
    first = words.split(None, 1)[0] if words.strip() else ""
    is_bullet = not first.strip(BULLETS + "=_") or first[:-1].isdigit() and first[-1] in ".)"
    return not is_bullet and not words.startswith("|")

def read_lines(text):
    """Returns the lines of text, and the one that opens a fence or a comment that is never closed, or None.

    Each line has its number, offset "at", text, words (the text less its margin) and boxes.
    Its indent counts the marks of quotes, and its outer_indent ends at the first of them.
    A heading has a level and a "heading". "hidden" is "a code block", "a comment" or "".
    """
    lines, closer, opener = [], "", None
    for at, raw in split_lines(text):
        line = read_line(len(lines) + 1, at, raw.rstrip(SPACES))
        words = line["words"]
        if closer:
            line.update(hidden = opener["hidden"], level = 0, continues_block = True)
            if closes(closer, words):
                closer, opener = "", None
            lines.append(line)
            continue

        content = words.lstrip(SPACES + BULLETS + "0123456789.)")
        closer = opened(content)
        if content.startswith("<!--") and (closer or content.endswith("-->")):
            line["hidden"] = "a comment"
        elif closer:
            line["hidden"] = "a code block"
        if closer:
            opener = line
        if lines and words[:3] in ("===", "---") and not words.strip(words[0]):
            underline(lines, 1 if words[0] == "=" else 2)
        lines.append(line)
    return lines, opener

def underline(lines, level):
    """Makes a heading of the last line, if it is a paragraph of its own."""
    last = lines[-1]
    stands_alone = len(lines) == 1 or not lines[-2]["words"]
    if stands_alone and is_prose(last) and last["indent"] == 0:
        last.update(level = level, heading = last["words"])
