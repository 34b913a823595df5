package plugin

import (
	"strings"
	"testing"
)

func TestValidateInteractive(t *testing.T) {
	resume := []string{"--resume={id}"}
	for want, interactive := range map[string]Interactive{
		"":                       {Args: resume, Model: []string{"--model", "{model}"}},
		"must hold {id}":         {Args: []string{"--continue"}},
		"must hold {model}":      {Args: resume, Model: []string{"--model"}},
		"must hold {note}":       {Args: resume, Note: []string{"--system"}},
		"server needs keys":      {Args: resume, Server: &Addition{}},
		"cannot name a variable": {Args: resume, Key: Addition{Env: map[string]string{"A=B": "1"}}},
	} {
		err := Manifest{Name: "a", Version: "1.0.0", Interactive: &interactive}.Validate()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", interactive, err, want)
		}
	}
}
