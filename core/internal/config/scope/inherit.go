package scope

import (
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
)

// An Inheritance is what agents and commands get of a shell's variables.
type Inheritance struct {
	Passed Set
	// Withheld are the secrets, by name. One that is in Passed too has lost its password there.
	Withheld map[string]string
}

// Inherit withholds the variables that look like secrets, but for those that keep names.
func Inherit(shell Set, keep []string) Inheritance {
	in := Inheritance{Passed: make(Set, len(shell)), Withheld: map[string]string{}}
	for name, v := range shell {
		if slices.Contains(keep, name) || !isSecret(name, v.Value, shell) {
			in.Passed[name] = v
			continue
		}
		in.Withheld[name] = v.Value
		if rest, needed := remainder(name, v.Value); needed {
			in.Passed[name] = Variable{rest, v.From}
		}
	}
	return in
}

// InheritFrom is [Inherit] for NAME=value entries, as another machine reports them.
func InheritFrom(environ, keep []string) Inheritance {
	return Inherit(NewProcess(environ).Shell, keep)
}

// The variables that give git its settings come in numbered pairs.
const (
	gitKey   = "GIT_CONFIG_KEY_"
	gitValue = "GIT_CONFIG_VALUE_"
)

func isSecret(name, value string, shell Set) bool {
	if number, isValue := strings.CutPrefix(name, gitValue); isValue {
		setting := strings.ToLower(shell[gitKey+number].Value)
		return value != "" && strings.HasSuffix(setting, ".extraheader") || secret.Suspect(setting[strings.LastIndexByte(setting, '.')+1:], value)
	}
	switch {
	case strings.HasPrefix(name, gitKey):
		return secret.HasPassword(value)
	case name == "PATH", name == "HOME", name == "PWD", name == "OLDPWD":
		return false
	case secret.NamesProxy(name):
		return false // the fence puts a relay in the place of one with a password
	}
	return secret.Suspect(name, value)
}

// remainder returns what must still be passed of a secret variable. Git stops if one of its pairs is
// missing, and a package manager without its index would install the public package of the same name.
func remainder(name, value string) (rest string, needed bool) {
	rest = secret.WithoutPasswords(value)
	if strings.HasPrefix(name, gitValue) {
		return "", true
	}
	upper := strings.ToUpper(name)
	names := func(word string) bool { return strings.Contains(upper, word) }
	isSource := slices.ContainsFunc([]string{"INDEX", "REGISTRY", "MIRROR", "GOPROXY"}, names)
	return rest, strings.HasPrefix(name, gitKey) || isSource && rest != value && !secret.Suspect(name, rest)
}

// Names returns those of the withheld variables that skip does not accept, sorted.
func (in Inheritance) Names(skip func(name string) bool) (names []string) {
	for name := range in.Withheld {
		if !skip(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Secrets returns the withheld values to mask. A short word is left out, since masking a
// password such as "postgres" would spoil the text around it.
func (in Inheritance) Secrets() (values []string) {
	const long = 16
	for _, value := range in.Withheld {
		value = secret.Clean(value)
		isWord := !strings.ContainsAny(value, "0123456789") || strings.Trim(value, "0123456789") == ""
		if len(value) >= long || !isWord {
			values = append(values, value)
		}
	}
	return values
}

// Notice words a list of withheld names as one line.
func Notice(names []string) string {
	return "withheld as secrets: " + strings.Join(names, ", ") + "; to pass one on, add " + VarFlag + " NAME"
}
