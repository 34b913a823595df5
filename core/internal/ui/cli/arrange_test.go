package cli

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestArrange(t *testing.T) {
	for _, test := range []struct{ line, want, fault string }{
		{line: "epic|show|x|--json", want: "hmz|epic|show|--json=true|--|x"},
		{line: "exec|task|-a|x|--agents=y,z", want: "hmz|exec|--agents=x|--agents=y,z|--|task"},
		{line: "exec|--task-file|-|--json=false", want: "hmz|exec|--task-file=-|--json=false|--"},
		{line: "exec|--|-h|--", want: "hmz|exec|--|-h|--"},
		{line: "exec|- x=1", want: "hmz|exec|--|- x=1"},
		{line: "help|epic|log", want: "hmz|epic|log|--help"},
		{line: "exec|--flw|-h", want: "hmz|exec|--help", fault: `did you mean "--flow"?`},
		{line: "help|epik", want: "hmz|--", fault: `did you mean "epic"?`},
		{line: "exec|-f|--json", want: "hmz|exec|--json=true|--", fault: "-f needs a value"},
		{line: "exec|--json=please", want: "hmz|exec|--", fault: "--json takes no value"},
	} {
		call := arrange(new(app).root(), strings.Split(test.line, "|"))
		got, fault := strings.Join(call.args, "|"), errorText(call.misuse)
		if got != test.want || !strings.HasSuffix(fault, test.fault) || (fault == "") != (test.fault == "") {
			t.Errorf("%s: got %s and %q, want %s and %q", test.line, got, fault, test.want, test.fault)
		}
	}
}

func TestTheTaskMayStandAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := rapid.SliceOf(rapid.SampledFrom([][]string{
			{"-f", "x"}, {"--flow=y"}, {"-p", "a=b,c"}, {"--json"}, {"--task-file", "-"},
		})).Draw(t, "options")
		task := rapid.String().Filter(func(s string) bool { return !isOption(s) }).Draw(t, "task")
		at := rapid.IntRange(0, len(options)).Draw(t, "at")
		exec, root := []string{"exec"}, new(app).root()
		got := arrange(root, slices.Concat(exec, slices.Concat(options[:at]...), []string{task}, slices.Concat(options[at:]...)))
		want := arrange(root, slices.Concat(exec, slices.Concat(options...), []string{"--", task}))
		if got.misuse != nil || !slices.Equal(got.args, want.args) {
			t.Fatalf("got %q and %v, want %q", got.args, got.misuse, want.args)
		}
	})
}

func FuzzArrange(f *testing.F) {
	f.Add("exec|-f|x|task|--json|--|-a")
	f.Add("help|epic|--limit=|-")
	f.Fuzz(func(t *testing.T, line string) {
		root := new(app).root()
		once := arrange(root, strings.Split(line, "|"))
		if twice := arrange(root, once.args[1:]); twice.misuse != nil || !slices.Equal(twice.args, once.args) {
			t.Errorf("%q became %q, and then %q with %v", line, once.args, twice.args, twice.misuse)
		}
	})
}
