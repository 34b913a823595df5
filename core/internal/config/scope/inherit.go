package scope

import (
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
)

// An Inheritance is what agents and commands get of a shell's variables.
type Inheritance struct {
	Passed Set
	// Withheld are the secrets, by name. One may be in Passed too, without its password.
	Withheld map[string]string
}

// Inherit withholds the variables that look like secrets, except for those named in keep.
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

// withhold takes back variables that are known to be secrets, although they may not look like it.
func (in Inheritance) withhold(names []string) {
	for _, name := range names {
		if value := in.Passed[name].Value; value != "" {
			in.Withheld[name] = value
			delete(in.Passed, name)
		}
	}
}

// InheritFrom is [Inherit] for NAME=value entries, as another machine reports them.
func InheritFrom(environ, keep []string) Inheritance {
	return Inherit(NewProcess(environ).Shell, keep)
}

// git reads settings from numbered pairs of variables with these prefixes.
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
		return false // the fence replaces a proxy that has a password with a relay
	}
	return secret.Suspect(name, value)
}

// remainder returns the harmless part of a secret variable, if that must still be passed on.
// git fails if one of its numbered pairs is missing, and a package manager without its
// private index would install the public package of the same name.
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

// Names returns the sorted names of the withheld variables, except those for which skip is true.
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

// Notice returns the line that tells the user which variables were withheld.
func Notice(names []string) string {
	return "withheld as secrets: " + strings.Join(names, ", ") + "; to pass one on, add " + VarFlag + " NAME"
}
