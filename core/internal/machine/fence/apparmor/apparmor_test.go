package apparmor

import (
	"flag"
	"os/exec"
	"strings"
	"testing"
)

var parser = flag.String("parser", "", "a command that runs the apparmor_parser of AppArmor 4, which Debian 12 lacks")

// attachments has, by where hmz is, what the profile says and what the parser makes of that.
var attachments = map[string][2]string{
	"/usr/bin/hmz":           {`profile hmz "/usr/{,local/}bin/hmz" `, `/usr/(|local/)bin/hmz`},
	"/usr/local/bin/hmz":     {`profile hmz "/usr/{,local/}bin/hmz" `, `/usr/(|local/)bin/hmz`},
	"/home/a b/.local/hmz":   {` "/home/a b/.local/hmz" `, `/home/a b/\.local/hmz`},
	"/é/**\" {\n@{HOME}/hmz": {` "/??/??? ????HOME?/hmz" `, `HOME[^/\x00]/hmz`},
}

func TestAProfileAttachesToOneProgram(t *testing.T) {
	for program, want := range attachments {
		profile := Profile(program)
		if !strings.Contains(profile, want[0]) || strings.Count(profile, "\n") != strings.Count(packaged, "\n") {
			t.Errorf("%q: got %s, want %s", program, profile, want[0])
		}
		if !strings.Contains(profile, "profile "+name(program)+" ") || !strings.HasSuffix(Install(program), "/etc/apparmor.d/"+name(program)) {
			t.Errorf("%q: %s does not install %s", program, Install(program), profile)
		}
	}
}

func TestTheParserTakesEachProfile(t *testing.T) {
	if *parser == "" {
		t.Skip("-parser names no parser")
	}
	for program, want := range attachments {
		parse := exec.CommandContext(t.Context(), "sh", "-c", *parser+" --skip-kernel-load --skip-cache --dump=rule-exprs")
		parse.Stdin = strings.NewReader(Profile(program))
		if said, err := parse.CombinedOutput(); err != nil || !strings.Contains(string(said), want[1]) {
			t.Errorf("%q: %v: got %s, want %s", program, err, said, want[1])
		}
	}
}
