"""Makes text from a server, or from an agent, fit to go into a prompt or a comment."""

# Characters that a reader does not see: controls, marks of direction, those of no width, and tags.
INVISIBLE = r"[\x00-\x08\x0B-\x1F\x7F-\x9F\x{200B}\x{202A}-\x{202E}\x{2060}-\x{2069}\x{FEFF}\x{E0000}-\x{E01EF}]+"

MOST_BYTES = 60000

def plain(text):
    """Returns the text as valid UTF-8, less its invisible characters."""
    valid = re.sub("\ufffd", "\ufffd", text)  # a stray byte matches as that character
    return re.sub(INVISIBLE, "", valid)

def cut(text, size = MOST_BYTES):
    return text if len(text) <= size else plain(text[:size]).removesuffix("\ufffd") + " [cut]"

def visible(markdown):
    """Returns what a reader of the page sees. An HTML comment that is never closed hides all the rest."""
    return re.sub(r"(?s)<!--.*?(-->|\Z)", "", plain(cut(markdown))).strip()

def one_line(text):
    return cut(" ".join(visible(text).split()), 200)

def fenced(text):
    """Returns the text as a code block, whose fence is longer than any run of backticks in it."""
    text = plain(text).strip("\n")
    longest = max([2] + [len(run) for run in re.findall("`+", text)])
    fence = "`" * (longest + 1)
    return "%stext\n%s\n%s" % (fence, text, fence)

def wrap(line, width = 100):
    lines = []
    while len(line) > width and " " in line[1:width]:
        at = line.rindex(" ", 1, width)
        lines.append(line[:at])
        line = line[at + 1:]
    return "\n".join(lines + [line])

def quoted(text):
    """Returns the text for a page of the forge. In a code block it mentions nobody, closes no issue and loads no image."""
    return fenced("\n".join([wrap(line) for line in cut(visible(text), 10000).split("\n")]))
