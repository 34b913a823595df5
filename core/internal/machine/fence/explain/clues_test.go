package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// complaints are how programs say that they could not write the path %s.
var complaints = []string{
	"sh: 1: cannot create %s: Read-only file system",
	"bash: line 1: %s: Permission denied",
	"touch: cannot touch '%s': Read-only file system",
	"mkdir: cannot create directory ‘%s’: Permission denied",
	"mv: cannot move 'a' to '%s': Read-only file system",
	"go: creating work dir: mkdir %s: read-only file system",
	"OSError: [Errno 30] Read-only file system: '%s'",
	"Error: EROFS: read-only file system, open '%s'",
	"npm error enoent ENOENT: no such file or directory, mkdir '%s'",
	"error: failed to create directory `%s`: Read-only file system (os error 30)",
	`error: Read-only file system (os error 30) at path "%s"`,
	"error: failed to open `%s`\n\nCaused by:\n  Permission denied (os error 13)",
	`  ╰─▶ Failed to open the store operation lock at "%s": Permission denied (os error 13)`,
	"java.nio.file.FileSystemException: %s: Read-only file system",
	"java.nio.file.AccessDeniedException: %s",
	"java.io.FileNotFoundException: %s (Read-only file system)",
	"[ERROR] Could not create local repository at %s -> [Help 1]",
	"Errno::EROFS: Read-only file system @ rb_sysopen - %s",
	"\x1b[31merror\x1b[0m: could not write \x1b[1m%s\x1b[0m: Permission denied\r\n",
}

func TestThePathOfAComplaintIsRead(t *testing.T) {
	name := rapid.SampledFrom([]string{"home", ".cache", "a.b", "x-1_2", "résumé", "My Files", "@scope", "日本語"})
	rapid.Check(t, func(t *rapid.T) {
		path := "/" + strings.Join(rapid.SliceOfN(name, 1, 5).Draw(t, "names"), "/")
		output := fmt.Sprintf("reading /etc/other\n"+rapid.SampledFrom(complaints).Draw(t, "complaint")+"\n    at f (/src/a.js:1:2)\n", path)
		clues := Read(output, Withheld{})
		if len(clues.Paths) != 1 || clues.Paths[0].Paths[0] != path || clues.Nameless {
			t.Fatalf("%q gives %+v", output, clues)
		}
	})
}

func TestAWarningCountsOnlyIfNothingElseWentWrong(t *testing.T) {
	const warning = "Warning: Failed to open the file /srv/out: Read-only file system\n"
	if clues := Read(warning+"curl: (23) Failure writing output", Withheld{}); len(clues.Paths) != 1 {
		t.Errorf("alone it gives %+v", clues)
	}
	if clues := Read(warning+"soup.go:3:1: undefined: price", Withheld{}); len(clues.Paths) != 0 || clues.Nameless {
		t.Errorf("beside an error it gives %+v", clues)
	}
}

func TestTheHostOfAComplaintIsRead(t *testing.T) {
	for output, want := range map[string]string{
		"curl: (6) Could not resolve host: pkg.example.test":                                         "pkg.example.test",
		"ssh: Could not resolve hostname git.example.test: Temporary failure in name resolution":     "git.example.test",
		"Error: getaddrinfo EAI_AGAIN pkg.example.test":                                              "pkg.example.test",
		"dial tcp: lookup pkg.example.test on 192.0.2.1:53: network is unreachable":                  "pkg.example.test",
		"java.net.UnknownHostException: pkg.example.test":                                            "pkg.example.test",
		"request failed, reason: connect EACCES 192.0.2.1:443 - Local":                               "192.0.2.1:443",
		`connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused`:      "127.0.0.1:5432",
		"HTTPConnectionPool(host='db.example.test', port=81): Max retries exceeded: name resolution": "db.example.test:81",
		"see https://docs.example.test for why this failed":                                          "",
	} {
		if got := strings.Join(Read(output, Withheld{}).Unreached, " "); got != want {
			t.Errorf("%q gives %q, want %q", output, got, want)
		}
	}
}

func TestABlockedHostCountsOnlyIfTheErrorIsAboutIt(t *testing.T) {
	withheld := Withheld{Hosts: []string{"pkg.example.test:443", "telemetry.example.test:443"}}
	for output, want := range map[string][]string{
		"fatal: unable to access 'https://pkg.example.test/': CONNECT tunnel failed": withheld.Hosts[:1],
		"curl: (56) CONNECT tunnel failed, response 403":                             withheld.Hosts,
		"FAILED test_soup.py::test_price":                                            nil,
		"FAILED test_soup.py::test_price - assert 200 == 403":                        nil,
		"soup_test.go:403: the price is wrong":                                       nil,
		"--- PASS: TestForbiddenNames\nok 403 - the tunnel opens":                    nil,
	} {
		if got := Read(output, withheld).Blocked; !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", output, got, want)
		}
	}
}

func TestAVariableCountsOnlyIfTheErrorAsksForIt(t *testing.T) {
	for output, want := range map[string]bool{
		"sh: 1: API_TOKEN: parameter not set":                      true,
		"bash: line 1: API_TOKEN: unbound variable":                true,
		"bash: line 1: API_TOKEN: parameter null or not set":       true,
		"KeyError: 'API_TOKEN'":                                    true,
		"Error: the environment variable API_TOKEN is required":    true,
		"error: no API_TOKEN in the environment":                   true,
		"error: set API_TOKEN first":                               true,
		"error: $API_TOKEN is needed":                              true,
		"MY_API_TOKEN is not set":                                  false,
		"API_TOKEN is read at the start\nerror: a file is missing": false,
	} {
		if got := Read(output, Withheld{Variables: []string{"API_TOKEN"}}).Unset; (len(got) == 1) != want {
			t.Errorf("%q gives %q", output, got)
		}
	}
}

func TestAReadOnlyErrorWithNoPathStillPointsToTheFence(t *testing.T) {
	report := Report{Nameless: Read("[ERR_SQLITE_ERROR] attempt to write a readonly database", Withheld{}).Nameless}
	if got := report.String(); !strings.Contains(got, "The fence may be the cause") {
		t.Errorf("got %q", got)
	}
}

func TestAHostThatNoGrantCouldNameGetsNoAdvice(t *testing.T) {
	for _, address := range []string{"*.test:443", "a b:443", ":443", "a\"]}:443"} {
		if lift := BlockedHost(address).Lift; lift != (Lift{}) {
			t.Errorf("%q gives %+v", address, lift)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, complaint := range complaints {
		f.Add(fmt.Sprintf(complaint, "/a b/c"))
	}
	f.Add("API_TOKEN is not set\ndial tcp [::1]:80: tunnel to a.test failed")
	f.Fuzz(func(t *testing.T, output string) {
		withheld := Withheld{Hosts: []string{"a.test:443"}, Variables: []string{"API_TOKEN"}}
		clues := Read(output, withheld)
		for _, clue := range clues.Paths {
			if len(clue.Paths) == 0 || slices.Contains(clue.Paths, "") {
				t.Fatalf("a clue has no path: %+v", clue)
			}
		}
		if len(clues.Paths) > mostClues || len(clues.Blocked) > 1 || len(clues.Unset) > 1 {
			t.Fatalf("too many clues: %+v", clues)
		}
	})
}

// BenchmarkRead gives the same MB/s at both sizes if the time is linear.
func BenchmarkRead(b *testing.B) {
	for name, unit := range map[string]string{
		"log": "test_soup.py::test_price PASSED [ 50%]\n", "complaints": complaints[2] + "\n", "one line": "'/a: permission denied ",
		"quotes": strings.Repeat(" 'a", 600) + ": permission denied\n",
	} {
		for _, size := range []int{1 << 20, 16 << 20} {
			output := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, " ", size>>20, "MiB"), func(b *testing.B) {
				b.SetBytes(int64(len(output)))
				for b.Loop() {
					Read(output, Withheld{Hosts: []string{"a.test:443"}, Variables: []string{"API_TOKEN"}})
				}
			})
		}
	}
}
