package remoteshell

import (
	"context"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
)

// The shims that stand for a shell. Any other is named as a sidecar's program.
const (
	shellShim  = "bash"       // takes -c SCRIPT
	scriptShim = "hmz-script" // takes the script as its last argument
)

// An outfit is the shims on one machine.
type outfit struct {
	folder  string
	address string // that leads from there to the tether; "" if there are no shims
	drops   int
	grafts  []fence.Graft
}

func (o outfit) bin() string { return path.Join(o.folder, "shims") }

func (t *Server) equip(ctx context.Context, on machine.Machine, folder string, programs []string) (o outfit, err error) {
	if o = (outfit{folder: folder, drops: dropsOf(on)}); len(programs) == 0 {
		return o, nil
	}
	self, err := machine.Self(ctx, on)
	o.address = strings.TrimPrefix(t.endpoint.URL, "http://")
	if far, isFar := on.(machine.Remote); isFar && err == nil {
		o.address, err = far.Forward(ctx, o.address)
	}
	if err != nil {
		return o, err
	}
	// In a file, since a CLI may keep a variable from its commands.
	way, _ := json.Marshal(door{o.address, t.endpoint.Token}) // strings
	files := []bundle.File{
		{Name: "door", Data: way, Mode: 0o600},
		// A login shell's profile may set PATH anew, and bash reads this after it.
		{Name: "bash-env", Data: []byte("case $PATH in " + shellescape.Quote(o.bin()) + ":*) ;; *) PATH=" + shellescape.Quote(o.bin()) + ":$PATH ;; esac\n"), Mode: 0o600},
	}
	for _, program := range programs {
		script := "#!/bin/sh\nexec " + shellescape.Quote(self) + " internal shim " + shellescape.Quote(path.Join(folder, "door")) + " " + shellescape.Quote(program) + ` "$@"` + "\n"
		files = append(files, bundle.File{Name: "shims/" + program, Data: []byte(script), Mode: 0o700})
	}
	return o, machine.WriteFiles(on, folder, files)
}

// lead lets a command reach the tether, and with onPath has it find the shims first.
func (o outfit) lead(command *machine.Command, onPath bool) {
	if o.address == "" {
		return
	}
	if request := command.Layout; request != nil && request.CLI != nil {
		request.CLI.Hosts = append(slices.Clone(request.CLI.Hosts), o.address)
	}
	if onPath {
		command.Env = append(slices.Clone(command.Env), o.path(command.Env), "BASH_ENV="+path.Join(o.folder, "bash-env"))
	}
}

// Hosts returns the address by which the shims on the CLI's machine reach the tether, if there are any.
func (t *Server) Hosts() []string {
	if t == nil || t.near.address == "" {
		return nil
	}
	return []string{t.near.address}
}

// ShellPrefix returns the program that runs its last argument, a script, on the target.
func (t *Server) ShellPrefix() string { return path.Join(t.near.bin(), scriptShim) }

func (o outfit) path(vars []string) string {
	return "PATH=" + o.bin() + ":" + settings.Environ(vars)["PATH"]
}

func (t *Server) shellVariables(vars []string) []string {
	added := Markers(t.Name, t.workdir)
	if t.Shell.Variable != "" {
		added = append(added, t.Shell.Variable+"="+path.Join(t.near.bin(), shellShim))
	}
	if t.Shell.Prefix != "" {
		added = append(added, t.Shell.Prefix+"="+t.ShellPrefix())
	}
	if t.Shell.Path {
		added = append(added, t.near.path(vars))
	}
	return added
}

// redirectLogin gives the CLI a user database in which every shell is the shim.
func (t *Server) redirectLogin(ctx context.Context) error {
	if !t.Shell.Login {
		return nil
	}
	if err := Check(ctx, t.Near, t.Shell); err != nil {
		return err
	}
	etc, err := t.Near.OpenDir("/etc")
	if err != nil {
		return err
	}
	defer etc.Close()
	users, err := fs.ReadFile(etc, "passwd")
	if err != nil {
		return err
	}
	var changed []byte
	for line := range strings.Lines(string(users)) {
		changed = append(changed, line[:strings.LastIndex(line, ":")+1]+path.Join(t.near.bin(), shellShim)+"\n"...)
	}
	t.near.grafts = []fence.Graft{{From: path.Join(t.Files, "passwd"), At: "/etc/passwd"}}
	return machine.WriteFiles(t.Near, t.Files, []bundle.File{{Name: "passwd", Data: changed, Mode: 0o644}})
}

// Markers are the variables that tell a program that it works on a target, and where.
func Markers(target, workdir string) []string {
	return []string{"HUMANIZE=" + version.String(), "HUMANIZE_TARGET=" + target, "HUMANIZE_WORKSPACE=" + workdir}
}
