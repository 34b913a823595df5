r"""Reads a file's name as git prints it: résumé.txt comes out as "r\303\251sum\303\251.txt", with the quotes."""

ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", '"': '"', "\\": "\\"}

def byte(value):
    """Returns a string of one byte. chr() would give a character's two."""
    if value < 0x80:
        return chr(value)
    if value < 0xC0:
        return chr(value)[1]
    if 0xC2 <= value and value < 0xE0:
        return chr((value - 0xC0) << 6)[0]
    if 0xE0 <= value and value < 0xF0:
        return chr(max((value - 0xE0) << 12, 0x800))[0]
    if 0xF0 <= value and value < 0xF5:
        return chr(max((value - 0xF0) << 18, 0x10000))[0]
    return None  # no UTF-8 has it

def unquote(line):
    """Returns the line with the real name, if it starts with a quoted one, as from git ls-files or git grep -n."""
    if not line.startswith('"'):
        return line
    name, at = [], 1
    while at < len(line) and line[at] != '"':
        digits = line[at + 1:at + 4]
        if line[at] != "\\":
            char, size = line[at], 1
        elif len(digits) == 3 and not digits.strip("01234567"):
            char, size = byte(int(digits, 8)), 4
        else:
            char, size = ESCAPES.get(digits[:1]), 2
        if char == None:
            return line
        name.append(char)
        at += size

    # git quotes only a name that needs an escape.
    rest = line[at + 1:]
    is_name = at < len(line) and "\\" in line[:at] and rest[:1] in ("", ":")
    return "".join(name) + rest if is_name else line
