package gateway

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
)

// google is Google's API. No account uses it, so only a relay passes it.
const google plugin.Dialect = "generate-content"

// A billing says what an answer costs.
type billing int

const (
	free billing = iota
	// extra is a tool that the server runs, such as one that draws. Its answer may count tokens.
	extra
	// search is a web search by the server, which has a fee for each request.
	search
	// billed is a model's answer, which must count its tokens.
	billed
)

// A call is a kind of request that the gateway passes.
type call struct {
	dialect plugin.Dialect
	billing billing
}

const listModels = "GET /models"

// calls are the requests that the gateway passes, by method and path, without the API's version.
var calls = map[string]call{
	"POST /messages":               {plugin.AnthropicMessages, billed},
	"POST /messages/count_tokens":  {plugin.AnthropicMessages, free},
	"POST /responses":              {plugin.OpenAIResponses, billed},
	"POST /responses/compact":      {plugin.OpenAIResponses, billed},
	"POST /responses/input_tokens": {plugin.OpenAIResponses, free},
	"POST /alpha/search":           {plugin.OpenAIResponses, search},
	"POST /images/generations":     {plugin.OpenAIResponses, extra},
	"POST /images/edits":           {plugin.OpenAIResponses, extra},
	"POST /chat/completions":       {plugin.ChatCompletions, billed},

	"POST /models/*:generateContent":       {google, billed},
	"POST /models/*:streamGenerateContent": {google, billed},
	"POST /models/*:countTokens":           {google, free},

	listModels:      {},
	"GET /models/*": {},
	"GET /api-key":  {}, // xAI's, which says whether the key works
}

// accountCall looks a request up for an account's route, which passes only its own dialect under /v1.
func accountCall(dialect plugin.Dialect, r *http.Request) (call, bool) {
	path, versioned := strings.CutPrefix(r.URL.EscapedPath(), "/v1/")
	line := r.Method + " /" + path
	found, known := calls[line]
	return found, versioned && known && (found.dialect == dialect || line == listModels)
}

var (
	// version matches what a CLI may put between its base URL and a call's path.
	version = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(/api|/openai)?(/v\d\w*)?(/deployments/\w[\w.-]*)?`)
	})
	modelInPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/models/(\w[\w.-]*)`) })
)

// relayedCall looks a request up for a relay, which passes any dialect. model is set if the path names one.
func relayedCall(method, path string) (found call, model string, known bool) {
	path = version().ReplaceAllString(path, "")
	if match := modelInPath().FindStringSubmatch(path); match != nil {
		model = match[1]
		path = "/models/*" + path[len(match[0]):]
	}
	found, known = calls[method+" "+path]
	return found, model, known
}

// isUnder reports whether a path is below one of the prefixes. It refuses what a server might decode to another path.
func isUnder(path string, prefixes []string) bool {
	plain := !strings.ContainsAny(path, `%\;`) && !strings.Contains(path, "..")
	return plain && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
