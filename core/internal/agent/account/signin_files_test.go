package account

import (
	"os"
	"slices"
	"testing"
)

const pythonLogin = ".hmz/providers/tool/work/home/auth.json"

func TestASignInMovesDownToWhereTheCLISeeksIt(t *testing.T) {
	freshHome(t)
	nested := tool
	nested.Manifest.Home.Sub = "tool"
	a := work(t, Account{Way: "login"})
	save(t, pythonLogin, "first")
	planned, err := a.Plan(nested, loaded(t), nil)
	must(t, err)
	must(t, a.lacks(nested, loaded(t), planned))
	for _, left := range [][]string{{"tool"}, {"auth.json", "tool"}} {
		l, err := Resolve(nested, "work", loaded(t), nil)
		must(t, err)
		got, _ := os.ReadFile(l.Home + "/auth.json")
		if above := entries(l.Home + "/.."); string(got) != "first" || !slices.Equal(above, left) {
			t.Errorf("the sign-in is %q, and above it lie %q", got, above)
		}
		save(t, pythonLogin, "second") // it must not replace the one in use
	}
}
