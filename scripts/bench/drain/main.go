// Command drain asks the model that claude would ask for a stream of so many
// MiB, and reads it to its end. It is apart from the stand-in, whose start is a
// baseline and must not pay for net/http.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: drain MIB")
	}
	if err := drain(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func drain(mib string) error {
	url := os.Getenv("ANTHROPIC_BASE_URL") + "/v1/messages?mib=" + mib
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader(`{"model":"stand-in"}`))
	if err != nil {
		return err
	}
	request.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	got, err := io.Copy(io.Discard, answer.Body)
	if want, _ := strconv.ParseInt(mib, 10, 64); err == nil && got < want<<20 {
		err = fmt.Errorf("%s, and only %d bytes", answer.Status, got)
	}
	return err
}
