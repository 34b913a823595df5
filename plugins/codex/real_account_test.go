package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

// A conversation begins on an account that goes direct, and goes on in another home at an endpoint.
func accounts(s *stage) {
	s.Env = append(s.Env, endpointURL+"="+s.model.URL+"/direct/v1/", "OPENAI_API_KEY=the-accounts")
	s.Spec.Variables = []string{endpointURL, "OPENAI_API_KEY"}
	first := plugintest.Open(s.T, s.Config)
	if _, request := s.ask(first, "SAY<<one>>"); request.Key != "the-accounts" || request.Path != "/direct/v1/responses" {
		s.Errorf("%s was asked with the key %q", request.Path, request.Key)
	}
	first.Close()

	s.moveHome(first.ID())
	s.Spec.Resume, s.Spec.Endpoint = first.ID(), plugin.Endpoint{URL: s.model.URL, Token: "second"}
	failed := false
	s.model.SetScript(func(request testmodel.Request) testmodel.Reply {
		if failed = !failed; failed {
			return testmodel.Reply{Status: 502}
		}
		return testmodel.Obey(request)
	})
	second := plugintest.Open(s.T, s.Config)
	got, request := s.ask(second, "SAY<<two>>")
	if request.Key != "second" || !request.Said(testmodel.Assistant, "one") || second.ID() != first.ID() {
		s.Errorf("%s went on as %s, with the key %q and the history %+v", first.ID(), second.ID(), request.Key, request.History)
	}
	if !emitted(got, plugin.Notice, "") {
		s.Errorf("the retry is in no notice: %+v", got.Events)
	}
}

// A sub-agent's role names the user's own provider.
func roleKeepsToEndpoint(s *stage) {
	role := filepath.Join(s.Spec.Home, "agents", "scout.toml")
	s.must(os.Mkdir(filepath.Dir(role), 0o700))
	s.must(os.WriteFile(role, []byte("name = 'scout'\ndescription = 'looks'\ndeveloper_instructions = 'be a scout'\nmodel_provider = 'own'\n"), 0o600))
	s.Spec.Endpoint, s.Spec.Model = plugin.Endpoint{URL: s.model.URL, Token: "the-runs"}, "mock-1"
	s.ask(plugintest.Open(s.T, s.Config), `CALL<<spawn_agent {"message":"hello","agent_type":"scout"}>> RUN<<sleep 1>>`)
	if !slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool { return strings.Contains(string(r.Body), "be a scout") }) {
		s.Errorf("the role asked no model: %+v", s.last().History)
	}
	for _, request := range s.model.Requests() {
		if request.Key != "the-runs" {
			s.Errorf("a request has the key %q", request.Key)
		}
	}
}

func listsModels(s *stage) {
	models, err := client.Models(s.Context(), manifest.Catalog, s.Env, s.Program)
	if !slices.Contains(models, "gpt-5.5") || len(s.model.Requests()) > 0 {
		s.Errorf("the models are %q, %v, after %d requests", models, err, len(s.model.Requests()))
	}
}
