package interp

import (
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

func newHuman() *object {
	return newObject("human", starlark.StringDict{"ask": builtin("ask", ask), "confirm": builtin("confirm", confirm)})
}

// A question is put to a person until they give a usable reply, or leave.
type question struct {
	text    string
	options []string
	timeout duration
}

// put returns what read makes of the reply, or nil if the person is away. An
// error from read is shown to them with the question again.
func (q question) put(c call, read func(reply string) (starlark.Value, error)) (starlark.Value, error) {
	text := q.text
	for {
		ask := &effect.Ask{Text: text, Options: q.options, Timeout: q.timeout.Duration}
		if err := perform(c, ask); err != nil || ask.Result.Away {
			return nil, err
		}
		value, err := read(ask.Result.Text)
		if err == nil {
			return value, nil
		}
		text = fmt.Sprintf("That will not do: %v.\n%s", err, q.text)
	}
}

// pick finds the option that a reply names: by its text, else by its number.
func (q question) pick(reply string) (int, error) {
	reply = strings.TrimSpace(reply)
	if i := decl.IndexFold(q.options, reply); i >= 0 {
		return i, nil
	}
	if n, err := strconv.Atoi(reply); err == nil && 1 <= n && n <= len(q.options) {
		return n - 1, nil
	}
	return 0, fmt.Errorf("%q is neither an option nor the number of one", reply)
}

// ask is ask(text, options=, schema=, timeout=).
func ask(c call) (starlark.Value, error) {
	var q question
	var shape *starlark.Dict
	if err := c.unpackKeywords(1, "text", &q.text, "options??", (*stringList)(&q.options), "schema??", &shape, "timeout??", &q.timeout); err != nil {
		return nil, err
	}
	if shape != nil {
		if len(q.options) > 0 {
			return nil, c.errorf("give options or a schema, not both")
		}
		return askForm(c, q, shape)
	}
	answer, err := q.put(c, func(reply string) (starlark.Value, error) {
		if len(q.options) == 0 {
			return starlark.String(reply), nil
		}
		i, err := q.pick(reply)
		return starlark.String(q.options[i]), err
	})
	if answer == nil {
		answer = starlark.String("")
	}
	return answer, err
}

// confirm is confirm(text, timeout=). Nobody's silence is a yes.
func confirm(c call) (starlark.Value, error) {
	q := question{options: yesNo()}
	if err := c.unpackKeywords(1, "text", &q.text, "timeout??", &q.timeout); err != nil {
		return nil, err
	}
	answer, err := q.put(c, readYesNo)
	if answer == nil {
		answer = starlark.False
	}
	return answer, err
}

func yesNo() []string { return []string{"yes", "no"} }

func readYesNo(reply string) (starlark.Value, error) {
	if yes, err := decl.ParseBool(strings.TrimSpace(reply)); err == nil {
		return starlark.Bool(yes), nil
	}
	i, err := question{options: yesNo()}.pick(reply)
	return starlark.Bool(i == 0), err
}
