package interp

import (
	"fmt"
	"reflect"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
)

// newForge returns ctx.forge. Its methods fail in a flow that does not declare the forge.
func newForge(f *decl.Flow) *object {
	methods := map[string]func(invocation) (starlark.Value, error){
		"repository": forgeRepository,
		"issues":     forgeIssues,
		"issue":      forgeIssue,
		"comment":    forgeComment,
		"fetch":      forgeFetch,
		"publish":    forgePublish,
		"find_pull":  forgeFindPull,
		"pull":       forgePull,
		"log":        forgeLog,
	}
	attrs := starlark.StringDict{}
	for name, method := range methods {
		attrs[name] = builtin("forge."+name, func(c invocation) (starlark.Value, error) {
			if err := permit.CheckDeclaresForge(f); err != nil {
				return nil, c.errorf("%w", err)
			}
			return method(c)
		})
	}
	return newObject("ctx.forge", attrs)
}

// ForgeMethods returns the names of the methods of ctx.forge.
func ForgeMethods() []string { return newForge(nil).AttrNames() }

// askForge performs e, and returns the result that result points at.
func askForge(c invocation, e effect.Forge, result any) (starlark.Value, error) {
	if err := perform(c, e); err != nil {
		return nil, err
	}
	return ForgeValue(result), nil
}

func forgeRepository(c invocation) (starlark.Value, error) {
	e := &effect.ForgeRepository{}
	if err := c.unpack(); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgeIssues(c invocation) (starlark.Value, error) {
	e := &effect.ForgeIssues{}
	if err := c.unpackKeywords(1, "label??", &e.Label, "strangers?", &e.Strangers); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgeIssue(c invocation) (starlark.Value, error) {
	e := &effect.ForgeIssue{}
	if err := c.unpackKeywords(1, "number", (*issueNumber)(&e.Number), "strangers?", &e.Strangers); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgeComment(c invocation) (starlark.Value, error) {
	e := &effect.ForgeComment{}
	if err := c.unpackKeywords(2, "number", (*issueNumber)(&e.Number), "text", (*nonBlank)(&e.Text), "key??", &e.Key); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgeFetch(c invocation) (starlark.Value, error) {
	e := &effect.ForgeFetch{}
	err := c.request(e, "branch??", &e.Branch)
	return stringOrNone(e.Result), err
}

func forgePublish(c invocation) (starlark.Value, error) {
	e := &effect.ForgePublish{}
	err := c.unpackKeywords(2, "commit", (*nonBlank)(&e.Commit), "branch", &e.Branch,
		"title??", &e.Title, "body??", &e.Body, "base??", &e.Base, "draft?", &e.Draft)
	if err != nil {
		return nil, err
	}
	e.Commit = strings.TrimSpace(e.Commit) // it is often a command's output
	return askForge(c, e, &e.Result)
}

func forgeFindPull(c invocation) (starlark.Value, error) {
	e := &effect.ForgeFindPull{}
	if err := c.unpack("branch", (*nonBlank)(&e.Branch)); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgePull(c invocation) (starlark.Value, error) {
	e := &effect.ForgePull{}
	if err := c.unpackKeywords(1, "number", (*issueNumber)(&e.Number), "strangers?", &e.Strangers); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

func forgeLog(c invocation) (starlark.Value, error) {
	e := &effect.ForgeLog{}
	if err := c.unpack("check", (*checkArg)(&e.Check)); err != nil {
		return nil, err
	}
	return askForge(c, e, &e.Result)
}

// ForgeValue converts the result of an [effect.Forge]. A struct becomes an object whose attributes have the fields' JSON names.
func ForgeValue(result any) starlark.Value { return forgeValue(reflect.ValueOf(result)) }

func forgeValue(v reflect.Value) starlark.Value {
	switch v.Kind() {
	case reflect.String:
		return starlark.String(v.String())
	case reflect.Bool:
		return starlark.Bool(v.Bool())
	case reflect.Int, reflect.Int64:
		return starlark.MakeInt64(v.Int())
	case reflect.Pointer:
		return forgeValue(v.Elem())
	case reflect.Slice:
		items := make([]starlark.Value, v.Len())
		for i := range items {
			items[i] = forgeValue(v.Index(i))
		}
		return starlark.NewList(items)
	case reflect.Struct:
		attrs := starlark.StringDict{}
		for field, value := range v.Fields() {
			attrs[field.Tag.Get("json")] = forgeValue(value)
		}
		return &object{kind: strings.ToLower(v.Type().Name()), attrs: attrs, handle: v.Interface()}
	default: // what a nil pointer points at
		return starlark.None
	}
}

// issueNumber unpacks the number of an issue or a pull request.
type issueNumber int

func (n *issueNumber) Unpack(v starlark.Value) error {
	if err := starlark.AsInt(v, (*int)(n)); err != nil || *n < 1 {
		return fmt.Errorf("got %.80s, want a whole number from 1, such as issue.number", v)
	}
	return nil
}

// nonBlank unpacks a string that has more than spaces.
type nonBlank string

func (s *nonBlank) Unpack(v starlark.Value) error {
	text, _ := starlark.AsString(v)
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("got %.80s, want a string that is not empty", v)
	}
	*s = nonBlank(text)
	return nil
}

// checkArg unpacks a check that the forge has given.
type checkArg effect.Check

func (a *checkArg) Unpack(v starlark.Value) error {
	check, ok := handleOf[effect.Check](v)
	if !ok {
		return fmt.Errorf("got %s, want one of the checks of ctx.forge.pull(number)", v.Type())
	}
	*a = checkArg(check)
	return nil
}
