package export

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// plainShapes are the shapes as they would be written for a search of the whole line.
func plainShapes() (patterns []*regexp.Regexp) {
	const quote = `\\(?:\\\\)*"`
	for _, pattern := range []string{
		`(` + secretName + `=")[^"\n]+`,
		`(^|[^\w]|\\[nrt])(?:[sp]k-|gh[pousr]_|github_pat_|glpat-|xai-|xox[bp]-|hf_|gsk_|AIza)[\w-]{12,}`,
		`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`,
		`((?i:bearer) +)[\w.~+/=-]{8,}`,
		`(BEGIN [A-Z ]*PRIVATE KEY-----)(?:(?:Proc-Type|DEK-Info): [\w,-]+|\\+[nr]|[\w+/=\t →])+`,
		`(://)[^/\s@"\\]+(@)`,
		`(://)[^/\s@"\\:]*:[^/\s@"\\]+(…)`,
		`((?:` + secretName + `|"ticket|"sealed)" *: *")(?:[^"\\]|\\.)+`,
		`(` + secretName + `(?:` + quote + ` *: *` + quote + `|=(?:` + quote + `|')?))[^\s"'\\&]+`,
		`((?:[?&]|\\u0026)(?i:key|sig|signature|x-amz-signature|auth)=)[^\s"'\\&]+`,
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
}

func TestCluesFindAllThatASearchOfTheWholeLineWould(t *testing.T) {
	parts := strings.Split(`sk-|pk-|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|xai-|xoxb-|xoxp-|hf_|gsk_|AIza|eyJ|eyJabcdefgh.|abcdefgh.|Bearer |BEGIN |RSA |`+
		`PRIVATE KEY-----|BEGIN PRIVATE KEY-----|Proc-Type: |://|://u:|@|…|:|/|TOKEN|secret|ApiKey|api_key|API-KEY|access_key|secret_key|passWord|credential|`+
		`"ticket|"sealed|":"|" : "|\":\"|\\\": \\\"|=|=|="|=\"|='|?|&|\u0026|key=|SIG=|signature=|X-Amz-Signature=|auth=|"|\|\n|\t| |-|_|.|x|0123456789ab|`+
		"0123456789ab|é|→|\xff|to\u212aen|\u017fecret|pa\u017f\u017fword|?\u212aey=", "|")
	patterns := plainShapes()
	fast := newShapeSet(append([]shape{newQuotedShape()}, newShapes()...)...)
	used := map[int]bool{}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var line []byte
		for range random.IntN(16) {
			line = append(line, parts[random.IntN(len(parts))]...)
		}
		want := string(line)
		for i, pattern := range patterns {
			before := want
			want = pattern.ReplaceAllString(want, "${1}"+redacted+"${2}")
			used[i] = used[i] || want != before
		}
		if got := string(fast.redact(line)); got != want {
			t.Fatalf("%q became %q, want %q", line, got, want)
		}
	}
	for i, pattern := range patterns {
		if !used[i] {
			t.Errorf("no line matched %s", pattern)
		}
	}
}

// If each clue were tried to the end of the run, this would take hours.
func TestARunOfCluesIsReadOnce(t *testing.T) {
	for _, clue := range []string{"eyJ", "BEGIN "} {
		if text := strings.Repeat(clue, 100_000); redact(t, text, true) != text {
			t.Errorf("a run of %q was changed", clue)
		}
	}
}
