"""Makes text from a server, or from an agent, fit to go into a prompt or a comment."""

# Ranges of characters that a reader does not see: controls, marks of direction, those of no width, and tags.
INVISIBLE = [(0x00, 0x08), (0x0B, 0x1F), (0x7F, 0x9F), (0x200B, 0x200B), (0x202A, 0x202E), (0x2060, 0x2069), (0xFEFF, 0xFEFF), (0xE0000, 0xE01EF)]

MOST_BYTES = 60000

def is_invisible(code):
    return (code < 0x20 or code > 0x7E) and any([low <= code and code <= high for low, high in INVISIBLE])

def plain(text):
    """Returns the text as valid UTF-8, less its invisible characters."""
    return "".join([chr(code) for code in text.codepoint_ords() if not is_invisible(code)])

def cut(text, size = MOST_BYTES):
    return text if len(text) <= size else plain(text[:size]).removesuffix("\ufffd") + " [cut]"

def visible(markdown):
    """Returns what a reader of the page sees. An HTML comment that is never closed hides all the rest."""
    shown, rest = [], plain(cut(markdown))
    while rest:
        before, _, rest = rest.partition("<!--")
        shown.append(before)
        rest = rest.partition("-->")[2]
    return "".join(shown).strip()

def one_line(text):
    return cut(" ".join(visible(text).split()), 200)

def fenced(text):
    """Returns the text as a code block, whose fence is longer than any run of backticks in it."""
    text = plain(text).strip("\n")
    longest, run = 2, 0
    for char in text.elems():
        run = run + 1 if char == "`" else 0
        longest = max(longest, run)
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
