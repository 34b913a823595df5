package web

import (
	"net/http"

	"hmz.local/core/internal/run/export"
	"hmz.local/core/internal/run/trace"
	"hmz.local/core/internal/self/crash"
)

func (s *Server) addRoutes() {
	s.get("runs", listRuns)
	s.get("chains", listChains)
	s.get("search", searchAll)
	s.get("runs/{name}", ofRun(findRun, showRun))
	s.get("runs/{name}/board", ofRun(findHead, showBoard))
	s.get("runs/{name}/events", ofRun(findHead, pageEvents))
	s.get("runs/{name}/events/{offset}", ofRun(findHead, wholeEvent))
	s.get("runs/{name}/timeline", ofRun(findHead, pageTimeline))
	s.get("runs/{name}/search", ofRun(findHead, searchRun))
	s.get("runs/{name}/changes", ofRun(findRun, s.showChanges))
	s.get("runs/{name}/diffs", ofRun(findHead, listDiffs))
	s.get("runs/{name}/diffs/{step}", ofRun(findHead, showDiff))
	s.get("runs/{name}/undo", ofRun(findRun, s.previewUndo))
	s.handle(http.MethodGet, "runs/{name}/trace", download(".trace.json", "application/json", trace.Write))
	s.handle(http.MethodGet, "runs/{name}/bundle", download(export.Suffix, "application/gzip", export.Write))
	s.get("usage", s.showUsage)

	s.get("held", listLive)
	s.handle(http.MethodGet, "held/stream", s.stream)
	s.handle(http.MethodGet, "held/socket", s.socket)
	post(s, "held/start", s.startRun)
	post(s, "held/resume", s.resumeRun)
	post(s, "held/continue", s.continueRun)
	post(s, "held/undo", s.undoRun)
	post(s, "held/pr", s.proposeRun)
	post(s, "held/say", direct(s, say))
	post(s, "held/answer", direct(s, answerQuestion))
	post(s, "held/afk", direct(s, setAway))
	post(s, "held/stop", direct(s, stopRun(false)))
	post(s, "held/force", direct(s, stopRun(true)))
	post(s, "held/claim", direct(s, s.setClaim(true)))
	post(s, "held/release", direct(s, s.setClaim(false)))
	post(s, "btw", direct(s, askAside))

	s.get("flows", masked(s.listFlows))
	s.get("flow", masked(s.showFlow))
	s.get("backends", masked(s.listBackends))

	s.get("accounts", masked(s.listAccounts))
	post(s, "accounts", s.addAccount)
	post(s, "accounts/update", s.updateAccount)
	post(s, "accounts/remove", s.accountCommand("remove"))
	post(s, "accounts/test", s.accountCommand("test"))
	post(s, "accounts/models", s.accountModels)
	post(s, "accounts/copy", s.copyAccount)

	s.get("runtimes", fromSettings(listRuntimes))
	s.get("runtimes/hosts", listHosts)
	post(s, "runtimes", addRuntime)
	post(s, "runtimes/update", updateRuntime)
	post(s, "runtimes/remove", removeRuntime)
	post(s, "runtimes/check", s.checkRuntime)
	post(s, "runtimes/import", s.importHosts)

	s.get("settings", fromSettings(s.showGeneral))
	post(s, "settings", setGeneral)
	post(s, "settings/reports", setReports)
	post(s, "settings/forget", s.forgetWorkspace)
	s.get("update", s.showUpdate)
	s.get("fallbacks", fromSettings(listFallbacks))
	post(s, "fallbacks", addFallback)
	post(s, "fallbacks/clear", clearFallback)
}

// handle adds a route that writes its own response, such as a stream or a
// download. path follows /api/, and may hold a {wildcard}. An error that do
// returns is sent as JSON, so it must not have written by then.
func (s *Server) handle(method, path string, do func(http.ResponseWriter, *http.Request) error) {
	s.api.HandleFunc(method+" /api/"+path, func(w http.ResponseWriter, r *http.Request) {
		defer crash.Notice() // net/http recovers from panics, so crash.Watch would miss them
		if err := do(w, r); err != nil {
			writeError(w, err)
		}
	})
}

// get adds a route that answers with JSON.
func (s *Server) get(path string, do func(*http.Request) (any, error)) {
	s.handle(http.MethodGet, path, answer(do))
}

// post adds a route that takes a JSON object with Body's fields. A nil answer is sent as {}.
func post[Body any](s *Server, path string, do func(*http.Request, Body) (any, error)) {
	s.handle(http.MethodPost, path, answer(func(r *http.Request) (any, error) {
		var body Body
		if err := decode(r, &body); err != nil {
			return nil, err
		}
		return do(r, body)
	}))
}
