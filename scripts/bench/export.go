package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const readingFlow = `"""Has the agent print each part of a text."""

def main(ctx):
    session = ctx.agents.agent.session()
    for part in range(ctx.params.parts):
        session.turn("RUN<<cat parts/%d>>" % part)

flow(main, agents = {"agent": agent()}, params = {"parts": param.int(1)})
`

const (
	exportParts    = 150
	exportPartSize = 64 << 10
	// Every planted secret holds this mark. hmz knows one from a variable, and must find the others by their shapes.
	plantedMark    = "q7Zx41Lm09Vb"
	plantedKey     = "known" + plantedMark + "Tt5"
	plantedSecrets = "\nDEPLOY=" + plantedKey + "\nkey: sk-ant-" + plantedMark + "\ncurl -H 'Authorization: Bearer " + plantedMark + "'\n" +
		"postgres://app:" + plantedMark + "@db/app\n" + `{"password": "` + plantedMark + `"}` + "\n"
)

func init() { measurements["export"] = exportEpic }

// exportEpic packs a real run, in which the agent has printed source code with secrets in it.
func exportEpic(l *lab) ([]figure, error) {
	files, err := sourceParts()
	if err != nil {
		return nil, err
	}
	files[".hmz/flows/reading.star"] = readingFlow
	c, err := l.newCheckout("export", files)
	if err != nil {
		return nil, err
	}
	hmz := func(args string) error {
		return run(c.shell(fmt.Sprintf("DEPLOY_TOKEN=%s %q %s", plantedKey, filepath.Join(l.bin, "hmz"), args)))
	}
	if err := hmz(fmt.Sprint("exec --json -f reading -a scripted -p parts=", exportParts)); err != nil {
		return nil, err
	}
	records, _ := filepath.Glob(l.path("home/.hmz/epics/*/*/epic.jsonl")) // the pattern is sound
	if len(records) != 1 {
		return nil, fmt.Errorf("the run left %d epics", len(records))
	}
	ms, err := medians(3,
		func() error { return hmz("epic export -o " + l.path("hmz.tar.gz")) },
		func() error {
			return run(l.command("tar", "czf", l.path("tar.tar.gz"), "-C", filepath.Dir(records[0]), "."))
		},
	)
	if err != nil {
		return nil, err
	}
	packed, err := l.command("tar", "xzOf", l.path("hmz.tar.gz")).Output()
	switch {
	case err != nil:
		return nil, err
	case len(packed) < 4*exportParts*exportPartSize: // each part is a message, a result, a step and a line of the CLI's log
		return nil, fmt.Errorf("the archive holds only %d bytes", len(packed))
	case bytes.Contains(packed, []byte(plantedMark)):
		return nil, errors.New("a secret is in the archive")
	}
	return []figure{{name: "epic export", unit: "ms", value: ms[0], baseline: ms[1], against: "tar czf", target: 2}}, nil
}

// sourceParts returns files of Go's own source, each with secrets added. These packages are full of words such as token and key.
func sourceParts() (map[string]string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	sources := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	var text []byte
	for _, folder := range []string{"net", "go", "encoding", "crypto"} {
		err := fs.WalkDir(sources, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") {
				return err
			}
			content, err := fs.ReadFile(sources, name)
			text = append(text, content...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(text) < exportParts*exportPartSize {
		return nil, fmt.Errorf("the sources in GOROOT have only %d bytes", len(text))
	}
	files := map[string]string{}
	for i := range exportParts {
		files[fmt.Sprint("parts/", i)] = string(text[i*exportPartSize:][:exportPartSize]) + plantedSecrets
	}
	return files, nil
}
