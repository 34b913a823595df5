package toolhome

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/machine/fence/safefile"
)

// goCacheCommand starts hmz's own binary as Go's cache program. The two folders of a [goCache] follow it.
var goCacheCommand = []string{"internal", "go-cache"}

// The cache program takes over in init, so that any program that embeds the host can serve it.
func init() {
	if len(os.Args) != 5 || !slices.Equal(os.Args[1:3], goCacheCommand) {
		return
	}
	if err := (goCache{users: os.Args[3], own: os.Args[4]}).serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "hmz: serving Go's build cache:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// readGoCache makes Go 1.24 and later also read the user's own build cache, which has too many files
// to link one by one.
func readGoCache(w *warmer) {
	self, err := os.Executable()
	own := w.vars["GOCACHE"]
	if err != nil || !w.Readable(self) || w.goSetting("GOCACHEPROG") != "" || strings.Contains(self+w.from+own, "'") {
		return
	}
	w.vars["GOCACHEPROG"] = fmt.Sprintf("'%s' %s '%s' '%s'", self, strings.Join(goCacheCommand, " "), w.from, own)
}

// A goCache reads both the user's build cache and the fence's own, and writes only the latter. It
// speaks the protocol of GOCACHEPROG. An entry that it does not understand counts as a miss.
type goCache struct{ users, own string }

type goCacheRequest struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type goCacheResponse struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

func (c goCache) serve(input io.Reader, output io.Writer) error {
	requests, responses := json.NewDecoder(input), json.NewEncoder(output)
	response := goCacheResponse{KnownCommands: []string{"get", "put", "close"}}
	for {
		if err := responses.Encode(response); err != nil {
			return err
		}
		var request goCacheRequest
		var body []byte
		err := requests.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && request.BodySize > 0 {
			err = requests.Decode(&body)
		}
		if err != nil {
			return err
		}
		response = c.answer(request, body)
		response.ID = request.ID
	}
}

func (c goCache) answer(request goCacheRequest, body []byte) goCacheResponse {
	switch request.Command {
	case "get":
		for _, dir := range []string{c.own, c.users} {
			if found, ok := findInGoCache(dir, request.ActionID); ok {
				return found
			}
		}
		return goCacheResponse{Miss: true}
	case "put":
		path, err := c.put(request, body)
		if err != nil {
			return goCacheResponse{Err: err.Error()}
		}
		return goCacheResponse{DiskPath: path}
	default:
		return goCacheResponse{}
	}
}

// goCacheFile names an action's entry, of kind "a", or an output, of kind "d".
func goCacheFile(dir string, id []byte, kind string) string {
	return filepath.Join(dir, fmt.Sprintf("%.1x", id), fmt.Sprintf("%x-%s", id, kind))
}

func findInGoCache(dir string, action []byte) (found goCacheResponse, ok bool) {
	const maxEntry = 256
	var named []byte
	var nanoseconds int64
	entry := string(safefile.Whole(goCacheFile(dir, action, "a"), 0, maxEntry))
	if _, err := fmt.Sscanf(entry, "v1 %x %x %d %d\n", &named, &found.OutputID, &found.Size, &nanoseconds); err != nil {
		return found, false
	}
	found.Time = new(time.Unix(0, nanoseconds))
	found.DiskPath = goCacheFile(dir, found.OutputID, "d")
	info, err := os.Stat(found.DiskPath)
	return found, err == nil && info.Mode().IsRegular() && info.Size() == found.Size && slices.Equal(named, action)
}

func (c goCache) put(request goCacheRequest, body []byte) (path string, err error) {
	path = goCacheFile(c.own, request.OutputID, "d")
	if err := writeWhole(path, body); err != nil {
		return "", err
	}
	entry := fmt.Appendf(nil, "v1 %x %x %20d %20d\n", request.ActionID, request.OutputID, len(body), time.Now().UnixNano())
	return path, writeWhole(goCacheFile(c.own, request.ActionID, "a"), entry)
}

// writeWhole writes a file so that no other build sees half of it. It does not sync, since the cache
// is deleted with the run.
func writeWhole(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + draftName()
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
