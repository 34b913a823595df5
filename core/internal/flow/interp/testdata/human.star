def main(ctx):
    ask = ctx.human.ask
    replies("anything")
    assert.eq(ask("Well?", timeout = 2), "anything")
    assert.eq(effects(), [["ask", {"text": "Well?", "timeout": 2000000000}]])

    replies("2", " RED ", "2", "7", "", "1")
    assert.eq(ask("Colour?", options = ["red", "blue"]), "blue")
    assert.eq(ask("Colour?", options = ["red", "blue"]), "red")
    assert.eq(ask("Count?", options = ["2", "4"]), "2")  # the text wins over the number
    assert.eq(ask("Colour?", options = ["red", "blue"]), "red")
    assert.contains(effects()[4][1]["text"], '"7" is neither an option')

    replies("Y", "no", "2", "perhaps", "1")
    assert.eq([ctx.human.confirm("Go?") for _ in range(4)], [True, False, False, True])
---
# Away.
def main(ctx):
    assert.eq(ctx.human.ask("Well?"), "")
    assert.eq(ctx.human.ask("Colour?", options = ["red"]), "")
    assert.eq(ctx.human.confirm("Go?"), False)
    assert.eq(ctx.human.ask("Set up", schema = {"properties": {"n": {"default": 3}, "note": {}}}), {"n": 3})
    ctx.human.ask("Set up", schema = {"properties": {"n": {}}, "required": ["n"]})  ### away: nobody is there
---
FORM = {
    "required": ["name", "count"],
    "$defs": {"small": {"type": "integer", "maximum": 9}},
    "properties": {
        "name": {"type": "string", "description": "what to call it"},
        "count": {"$ref": "#/$defs/small"},
        "mode": {"enum": ["fast", 2], "default": "fast"},
        "push": {"type": "boolean"},
        "tags": {"type": "array"},
        "note": {"type": "string"},
    },
}

def main(ctx):
    replies("", "42", "many", "10", "9", "", "y", "a, b", "")
    assert.eq(ctx.human.ask("Set up", schema = FORM), {"name": "42", "count": 9, "mode": "fast", "push": True, "tags": ["a", "b"]})
    asked = [e[1] for e in effects()]
    assert.eq(asked[0]["text"], "Set up\nname: what to call it")
    assert.contains(asked[1]["text"], "an answer is needed")
    assert.contains(asked[4]["text"], "maximum")
    assert.eq(asked[5], {"text": "mode [fast]", "options": ["fast", "2"]})
---
# Answers that fit alone and not together start the form again.
def main(ctx):
    replies("", "7")
    assert.eq(ctx.human.ask("One", schema = {"properties": {"n": {}}, "minProperties": 1}), {"n": 7})
    ctx.human.ask("None", schema = {"type": "string"})  ### script: needs "properties"
