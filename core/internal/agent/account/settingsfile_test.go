package account

import (
	"fmt"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

const writtenValue = "made-up-0123456789abcdef"

var writtenSamples = []struct{ file, text, want string }{
	{"a.yaml", "p:\n  api: x\n  options: {baseURL: 'https://a.test/v1', apiKey: KEY}", "[p options apiKey] map[api:x baseURL:https://a.test/v1]"},
	{"a.jsonc", "{\n\t// mine\n\t\"p\": {\"apiKey\": \"KEY\",},\n}", "[p apiKey] map[]"},
	{"a.json", `{"servers": [{"headers": {"Authorization": "Bearer KEY"}}]}`, "[servers 0 headers Authorization] map[]"},
	{"a.toml", "[providers.\"mine\"]\ntype = 'kimi' # so\napi_key = \"KEY\"\n[other]\nname = 'b'", "[providers mine api_key] map[type:kimi]"},
	{".env", "export SOME_TOKEN=KEY\n", "[SOME_TOKEN] map[]"},
	{"a.json", `{"apiKey": "lm-studio", "b": {"apiKey": "${A_VERY_LONG_NAME}"}, "c": {"apiKey": "MY_OTHER_SERVER_TOKEN"}, "model": "KEY"}`, ""},
}

func TestWrittenKeysAreFound(t *testing.T) {
	for _, sample := range writtenSamples {
		var got strings.Builder
		for _, key := range findWritten(sample.file, []byte(strings.Replace(sample.text, "KEY", writtenValue, 1))) {
			fmt.Fprint(&got, key.Setting, key.Beside)
		}
		if got.String() != sample.want {
			t.Errorf("%s:\n got %s\nwant %s", sample.text, got.String(), sample.want)
		}
	}
}

func TestAWrittenKeyStaysIfAPlaceWithoutARouteNeedsIt(t *testing.T) {
	text := "[a]\napi_key = '" + writtenValue + "'\nurl = 'https://a.test/v1'\n[b]\napi_key = '" + writtenValue + "'\nurl = 'https://a.test/v1/search'\n"
	w := writtenKeys{findWritten("a.toml", []byte(text)), map[string]string{"a.toml": text}}
	for pattern, want := range map[string]int{"a.api_key": 0, "*.api_key": 1} {
		routes := plugin.Survey{Written: w.places()}.RouteWritten("url", func(key plugin.WrittenKey) bool { return key.Is(pattern) })
		if got := w.routedBy(routes[0], routes); len(got) != want {
			t.Errorf("%s: %d keys are routed, want %d", pattern, len(got), want)
		}
	}
}

func FuzzFindWritten(f *testing.F) {
	for _, sample := range writtenSamples {
		f.Add(sample.file, strings.Replace(sample.text, "KEY", writtenValue, 1))
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		for _, key := range findWritten(file, []byte(text)) {
			if len(key.value) < leastWritten || len(key.Setting) == 0 {
				t.Errorf("found %+v", key)
			}
		}
	})
}
