package grant

import (
	"fmt"
	"strings"
	"testing"
)

func TestComplete(t *testing.T) {
	for want, declared := range map[string]Grant{
		"local=all user=tools system=read online=all":  {},
		"local=read user=tools system=read online=all": {Local: Read},
		"local=none user=none system=none online=all":  {Local: None},
		"local=all user=none system=none online=all":   {User: None},
		"local=all user=all system=read online=all":    {User: All},
		"local=all user=tools system=read online=none hosts=a.example,*.b.example,[::1]:80 write=~/.cache": {
			Online: None, Hosts: []string{"a.example", "*.b.example", "[::1]:80"}, Write: []string{"~/.cache"},
		},
	} {
		if got, err := Complete(declared); err != nil || got.String() != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestCompleteRefuses(t *testing.T) {
	for want, declared := range map[string]Grant{
		`local = "write" is not a level`:              {Local: "write"},
		`user = "all" is wider than local = "read"`:   {Local: Read, User: All},
		`system = "all" is wider than user = "tools"`: {System: All},
		"use none or all":                             {Online: Read},
		`add online = "none"`:                         {Hosts: []string{"a.example"}},
		`"https://a.example" is not host`:             {Online: None, Hosts: []string{"https://a.example"}},
		`"a.example:web" is not host`:                 {Online: None, Hosts: []string{"a.example:web"}},
		`"*" is not host`:                             {Online: None, Hosts: []string{"*"}},
		"empty path":                                  {Read: []string{""}},
	} {
		if _, err := Complete(declared); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNarrow(t *testing.T) {
	held := Grant{Local: All, User: All, System: Read, Online: None, Hosts: []string{"a.test"}, Write: []string{"out"}}
	for _, test := range []struct {
		wanted Grant
		want   string
	}{
		{Grant{Local: Read}, "local=read user=read system=read online=none hosts=a.test write=out"},
		{Grant{Hosts: []string{}, Read: []string{"out"}}, "local=all user=all system=read online=none read=out"},
		{Grant{Online: All}, "is wider than"},
		{Grant{Write: []string{"elsewhere"}}, "is wider than"},
		{Grant{Read: []string{"~bob"}}, "is not expanded"},
		{Grant{Local: Read, Write: []string{"./"}}, "undoes local"},
	} {
		narrowed, err := held.Narrow(test.wanted)
		if err == nil && narrowed.String() != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %s, %v; want %s", test.wanted, narrowed, err, test.want)
		}
	}
}

func TestExplain(t *testing.T) {
	for want, g := range map[string]Grant{
		"Can read and change the folder that it works in. Sees only the toolchains in the rest of your home. " +
			"Can read the rest of the machine, but not change it. Can reach any host on the network.": Default(),
		"Cannot see the rest of the machine. Has no network":                     {Local: None, User: None, System: None, Online: None},
		"can reach only a.test, b.test. Can also read ~/a. Can also change out.": {Online: None, Hosts: []string{"a.test", "b.test"}, Read: []string{"~/a"}, Write: []string{"out"}},
	} {
		if got := strings.Join(g.Explain(), " "); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", g, got, want)
		}
	}
}
