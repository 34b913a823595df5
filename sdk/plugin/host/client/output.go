package client

import (
	"crypto/rand"
	"io/fs"
	"path"

	"hmz.local/sdk/plugin/failure"
)

// redirect is the script that sends a CLI's output to a file. It runs inside the CLI's fence, so it can write only where the
// CLI can. The CLI gets a real file, because some cut their output short when they exit on a full pipe.
const redirect = `file=$1 part=$1.$2; shift 2
trap 'rm -f "$part"' EXIT; trap 'exit 143' TERM
(umask 077 && mkdir -p "${file%/*}" && : >"$part") && "$@" >"$part" && mv -f "$part" "$file"`

// Redirect returns argv, made to obey a command's Output.
func (f *Files) Redirect(argv []string, output string) ([]string, error) {
	switch {
	case output == "":
		return argv, nil
	case !fs.ValidPath(output) || !f.owns(output):
		return nil, failure.New(failure.Adapter, "%s is no file of this conversation, so it cannot take the CLI's output", output)
	}
	return append([]string{"/bin/sh", "-c", redirect, "sh", path.Join(f.Home, output), rand.Text()[:8]}, argv...), nil
}
