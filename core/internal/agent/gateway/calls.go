package gateway

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
)

// google is Google's API. No account speaks it, so only a relay passes it.
const google plugin.Dialect = "generate-content"

// A billing says what an answer costs.
type billing int

const (
	free billing = iota
	// extra is a tool at the server, such as one that draws. Its answer may have a count of tokens.
	extra
	// search is the extra that searches the web, which has a fee.
	search
	// billed is a model's answer, which must have one.
	billed
)

// A call is a kind of request that the gateway passes.
type call struct {
	dialect plugin.Dialect
	billing billing
}

const listModels = "GET /models"

// calls are by method and path, without the API's version.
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

// accountCall finds a call of one dialect, under /v1.
func accountCall(dialect plugin.Dialect, r *http.Request) (call, bool) {
	path, versioned := strings.CutPrefix(r.URL.EscapedPath(), "/v1/")
	line := r.Method + " /" + path
	found, known := calls[line]
	return found, versioned && known && (found.dialect == dialect || line == listModels)
}

var (
	// version is what a CLI may put between its base and a call's path.
	version = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(/api|/openai)?(/v\d\w*)?(/deployments/\w[\w.-]*)?`)
	})
	modelInPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/models/(\w[\w.-]*)`) })
)

// relayedCall finds a call of any dialect, and the model that its path names, if it names one.
func relayedCall(method, path string) (found call, model string, known bool) {
	path = version().ReplaceAllString(path, "")
	if match := modelInPath().FindStringSubmatch(path); match != nil {
		model, path = match[1], "/models/*"+path[len(match[0]):]
	}
	found, known = calls[method+" "+path]
	return found, model, known
}

// isUnder reports whether a path stays below one of the prefixes, however a server reads it.
func isUnder(path string, prefixes []string) bool {
	plain := !strings.ContainsAny(path, `%\;`) && !strings.Contains(path, "..")
	return plain && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
