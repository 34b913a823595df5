// Package apparmor holds the profile that gives hmz user namespaces where AppArmor
// keeps them from other programs. The packages carry the same file.
package apparmor

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

//go:embed hmz
var packaged string

const packagedHead = `profile hmz "/usr/{,local/}bin/hmz"`

// name returns the profile's name. It differs for each unusual path of the program, so that two
// installs do not replace each other's profile.
func name(program string) string {
	if program == "/usr/bin/hmz" || program == "/usr/local/bin/hmz" {
		return "hmz"
	}
	return fmt.Sprintf("hmz-%.4x", sha256.Sum256([]byte(program)))
}

// Profile returns the profile for the hmz at program, an absolute path without links.
func Profile(program string) string {
	if name(program) == "hmz" {
		return packaged
	}
	return strings.Replace(packaged, packagedHead, fmt.Sprintf(`profile %s "%s"`, name(program), pattern(program)), 1)
}

// pattern returns an AppArmor pattern for path. It puts "?", which matches any one byte, for each byte
// that AppArmor might read as syntax.
func pattern(path string) string {
	written := []byte(path)
	for i, c := range written {
		if c < ' ' || c > '~' || strings.IndexByte(`"\*[]{}^@,#`, c) >= 0 {
			written[i] = '?'
		}
	}
	return string(written)
}

// Install returns the shell command that installs and loads that profile.
func Install(program string) string {
	file := "/etc/apparmor.d/" + name(program)
	return fmt.Sprintf("%s doctor --apparmor | sudo tee %s && sudo apparmor_parser --replace %[2]s", shellescape.Quote(program), file)
}
