// Command standin plays claude for the benchmarks. It answers at once, with as
// many text messages as the number that is its prompt. Told "meet N", it waits
// until N stand-ins have been told so. Told "drain N", it first has the model
// stream N MiB. Told "edit N", it first adds a line to a file of src/N.
// Told "say FILE", it gives that file as its message and its result.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	initLine      = `{"type":"system","subtype":"init","session_id":%q,"model":"stand-in"}` + "\n"
	lifecycleLine = `{"type":"command_lifecycle","command_uuid":%q,"state":%q}` + "\n"
	controlLine   = `{"type":"control_response","response":{"subtype":"success","request_id":%q,"response":{}}}` + "\n"
	textLine      = `{"type":"assistant","message":{"id":"msg_1","model":"stand-in","role":"assistant",` +
		`"content":[{"type":"text","text":%[2]s}],` +
		`"usage":{"input_tokens":1000,"output_tokens":1}},"parent_tool_use_id":null,"session_id":%[1]q}` + "\n"
	resultLine = `{"type":"result","subtype":"success","is_error":false,"result":%s,"session_id":%q,` +
		`"stop_reason":"end_turn","terminal_reason":"completed","user_message_uuids":[%q],"total_cost_usd":0.01,` +
		`"usage":{"input_tokens":1000,"output_tokens":100},` +
		`"model_usage_since_last_result":{"stand-in":{"inputTokens":1000,"outputTokens":100,"costUSD":0.01}}}` + "\n"
)

type request struct {
	Type      string
	UUID      string
	RequestID string `json:"request_id"`
	Message   struct{ Content json.RawMessage }
}

func main() {
	if slices.Contains(os.Args, "--version") {
		fmt.Println("2.1.358 (Claude Code)")
		return
	}
	session := fmt.Sprintf("00000000-0000-4000-8000-%012d", os.Getpid())
	if i := slices.Index(os.Args[:len(os.Args)-1], "--session-id"); i > 0 {
		session = os.Args[i+1]
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	for in := json.NewDecoder(os.Stdin); out.Flush() == nil; {
		var r request
		if in.Decode(&r) != nil {
			return
		}
		switch r.Type {
		case "control_request":
			fmt.Fprintf(out, controlLine, r.RequestID)
		case "user":
			answer(out, session, r)
		}
	}
}

var number = regexp.MustCompile(`\d+`)

func answer(out *bufio.Writer, session string, r request) {
	events, _ := strconv.Atoi(string(number.Find(r.Message.Content)))
	fmt.Fprintf(out, lifecycleLine, r.UUID, "started")
	fmt.Fprintf(out, initLine, session)
	if bytes.HasPrefix(r.Message.Content, []byte(`"meet`)) {
		out.Flush()
		meet(events)
		events = 1
	}
	if bytes.HasPrefix(r.Message.Content, []byte(`"drain`)) {
		if output, err := exec.Command("drain", strconv.Itoa(events)).CombinedOutput(); err != nil {
			log.Fatalf("%v: %s", err, output)
		}
		events = 1
	}
	if bytes.HasPrefix(r.Message.Content, []byte(`"edit`)) {
		edit(events)
		events = 1
	}
	text := fmt.Sprintf(textLine, session, `"I have read the file, and will now run the tests."`)
	result := `"done"`
	if name, says := bytes.CutPrefix(r.Message.Content, []byte(`"say `)); says {
		result = quotedFile(string(bytes.TrimSuffix(name, []byte(`"`))))
		text = fmt.Sprintf(textLine, session, result)
		events = 1
	}
	for range events {
		_, _ = out.WriteString(text) // Flush reports it
	}
	fmt.Fprintf(out, resultLine, result, session, r.UUID)
	fmt.Fprintf(out, lifecycleLine, r.UUID, "completed")
}

// quotedFile returns a file as a JSON string, with no more escapes than claude would write.
func quotedFile(name string) string {
	content, err := os.ReadFile(name)
	if err != nil {
		log.Fatal(err)
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(content)) // a string cannot fail
	return string(bytes.TrimSpace(quoted.Bytes()))
}

// meet counts in a file of the workspace, a byte for each stand-in.
func meet(all int) {
	file, err := os.OpenFile(fmt.Sprint("met", all), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.WriteString(".")
	}
	for ; err == nil; time.Sleep(200 * time.Millisecond) {
		var info os.FileInfo
		info, err = file.Stat()
		if err == nil && info.Size() >= int64(all) {
			return
		}
	}
	log.Fatal(err)
}

// edit adds a line to the first file of a folder in src.
func edit(folder int) {
	dir := fmt.Sprint("src/", folder, "/")
	entries, err := os.ReadDir(dir)
	if err != nil {
		log.Fatal(err)
	}
	file, err := os.OpenFile(dir+entries[0].Name(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	if _, err := fmt.Fprintln(file, "edit", time.Now().UnixNano()); err != nil {
		log.Print(err) // the benchmark finds no patch
	}
}
