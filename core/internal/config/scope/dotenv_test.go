package scope

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDotenv(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\n\n# c\nexport B = two words # note\n":      `1:A="1" 4:B="two words"`,
		"A=pa$$word#1\nB=\nC= # none":                    `1:A="pa$$word#1" 2:B="" 3:C=""`,
		"A=\"x\ny\" # c\nB='a\\n#b'\nC=\"\\n\\\"C:\\d\"": `1:A="x\ny" 3:B="a\\n#b" 4:C="\n\"C:\\d"`,
		"A=1\nsk-secret":                                 "line 2 is not NAME=VALUE",
		"A=\"open\nB=1":                                  "line 1: A has a quote that is never closed",
		"A='it's'":                                       "line 1: A goes on after",
	} {
		lines, err := ParseDotenv(text)
		var got []string
		for _, line := range lines {
			got = append(got, fmt.Sprintf("%d:%s=%q", line.Number, line.Name, line.Value))
		}
		if all := strings.Join(got, " "); err == nil && all != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, all, err, want)
		}
	}
}

func checkRoundTrip(t *testing.T, value string) {
	t.Helper()
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	if lines, err := ParseDotenv(`A="` + quoted + "\"\nB=1"); err != nil || len(lines) != 2 || lines[0].Value != value {
		t.Errorf("%q came back as %+v, %v", value, lines, err)
	}
}

func TestAnyValueSurvivesQuoting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const letters = "an \n\t#=$'\"\\"
	for range 2000 {
		value := make([]byte, random.IntN(8))
		for i := range value {
			value[i] = letters[random.IntN(len(letters))]
		}
		checkRoundTrip(t, string(value))
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A='1' # c\nB=\"\\n\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if lines, _ := ParseDotenv(text); len(lines) > 0 && lines[len(lines)-1].Number > strings.Count(text, "\n")+1 {
			t.Errorf("%q has no line %d", text, lines[len(lines)-1].Number)
		}
		checkRoundTrip(t, text)
	})
}
