package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

func testModel(t *testing.T, config plugintest.Config) {
	server, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	login := exec.CommandContext(t.Context(), config.Program, manifest.Ways[1].Login...)
	login.Env, login.Stdin = config.Env, strings.NewReader("signed\n")
	if err := login.Run(); err != nil {
		t.Fatal(err)
	}
	config.Env = append(config.Env, agent.URLVar+"="+server.URL+"/v1/")
	converse(t, plugintest.Open(t, config), "MODEL<<hello>>", "ok")

	config.Spec.Endpoint = plugin.Endpoint{URL: server.URL, Token: "throwaway"}
	session := plugintest.Open(t, config)
	used := converse(t, session, "MODEL<<one>> MODEL<<SAY[[two]]>>", "two").Usage[0]
	if used.Input != 2*testmodel.InputTokens || used.Output != 2*testmodel.OutputTokens {
		t.Errorf("two requests counted as %+v", used)
	}
	if requests := server.Requests(); requests[0].Key != "signed" || requests[1].Key != "throwaway" {
		t.Errorf("the keys were %q and %q", requests[0].Key, requests[1].Key)
	}
	for status, want := range map[string]failure.Kind{"401": failure.Refused, "402": failure.Spent, "429": failure.Throttled, "500": failure.Dropped} {
		result := session.Turn(t.Context(), plugin.Turn{Prompt: "MODEL<<FAIL[[" + status + "]]>>"})
		if failure.KindOf(result.Err) != want || result.Usage[0].Output != 0 {
			t.Errorf("%s: got %v and %+v, want %s and no tokens", status, result.Err, result.Usage, want)
		}
	}
	if models, err := client.Models(t.Context(), manifest.Catalog, config.Env, config.Program); !slices.Equal(models, []string{agent.Model}) {
		t.Errorf("the models are %q, %v", models, err)
	}
}
