package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func init() { measurements["epics"] = listingEpics }

// listingEpics measures the first page of a home whose epics are copies of a real
// one, all in one workspace. The command reads the folder each time, and the
// server only when it has changed.
func listingEpics(l *lab) ([]figure, error) {
	hmz := filepath.Join(l.bin, "hmz")
	var jobs []func() error
	for _, epics := range []int{10_000, 100} {
		home := l.path(fmt.Sprint("epics", epics))
		at := func(cmd *exec.Cmd) *exec.Cmd {
			cmd.Env = append(cmd.Env, "HUMANIZE_HOME="+home)
			return cmd
		}
		if err := errors.Join(run(at(l.hmz(1))), copyEpic(home, epics)); err != nil {
			return nil, err
		}
		server := at(l.command(hmz, "web", "--no-open"))
		page, err := serverPage(server, "/api/runs", `"more":true`)
		if server.Process != nil {
			defer func() { _, _ = server.Process.Kill(), server.Wait() }()
		}
		if err != nil {
			return nil, explain(server, err)
		}
		jobs = append(jobs, page, func() error { return run(at(l.command(hmz, "epic", "list", "--all", "--limit", "50"))) })
	}
	ms, err := medians(21, jobs...)
	if err != nil {
		return nil, err
	}
	return []figure{
		{name: "first page of 10,000 epics, web", unit: "ms", value: ms[0], baseline: ms[2], against: "100 epics", target: 3},
		{name: "first page of 10,000 epics, command", unit: "ms", value: ms[1], baseline: ms[3], against: "100 epics", target: 3},
	}, nil
}

// copyEpic makes so many of a home's only epic.
func copyEpic(home string, total int) error {
	records, _ := filepath.Glob(filepath.Join(home, "epics", "*", "*", "epic.jsonl"))
	if len(records) != 1 {
		return fmt.Errorf("%s has %d epics, not one", home, len(records))
	}
	record, err := os.ReadFile(records[0])
	folder, began := filepath.Dir(filepath.Dir(records[0])), time.Now()
	for i := 1; i < total && err == nil; i++ {
		began = began.Add(-time.Minute)
		dir := filepath.Join(folder, fmt.Sprintf("%s-%06x", began.UTC().Format("20060102T150405.000Z"), i))
		err = errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "epic.jsonl"), record, 0o600))
	}
	return errors.Join(err, os.Chtimes(folder, time.Time{}, time.Now().Add(-time.Minute))) // as when the newest began a minute ago
}

// serverPage starts a server, signs in, and returns a job that gets a page, which must hold want.
func serverPage(server *exec.Cmd, path, want string) (func() error, error) {
	get, err := signIn(server)
	return func() error {
		_, err := get(path, want)
		return err
	}, err
}

// signIn starts a server, signs in, and returns a way to get a path whose answer must have some text.
func signIn(server *exec.Cmd) (func(path, want string) (string, error), error) {
	printed, err := server.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	address, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil) // it never fails
	client := &http.Client{Jar: jar, Transport: new(http.Transport)}
	origin, key, _ := strings.Cut(strings.TrimSpace(address), "/?")
	get := func(path, want string) (string, error) {
		response, err := client.Get(origin + path)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && !bytes.Contains(body, []byte(want)) {
			err = fmt.Errorf("the server answered %.200q", body)
		}
		return string(body), err
	}
	_, err = get("/?"+key, "<html")
	return get, err
}
