package plugin

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLongTextIsDecodedAsAStringIs(t *testing.T) {
	parts := strings.Fields(`a u é 😀 \" \\ \/ \b \f \n \r \t \u0000 \u00E9 \ud83d \ude00 \ufffd ` + "\xff \xe2\x82")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		data := []byte(`"`)
		for range random.IntN(8) {
			data = append(data, parts[random.IntN(len(parts))]...)
		}
		data = append(data, '"')
		var got LongText
		var want string
		if json.Unmarshal(data, &got) != nil || json.Unmarshal(data, &want) != nil || string(got) != want {
			t.Fatalf("%s became %q, want %q", data, got, want)
		}
	}
	var others []LongText
	if err := json.Unmarshal([]byte(`[null, 1, {"a": "b"}, "c"]`), &others); err != nil || len(others) != 4 || others[2] != "" || others[3] != "c" {
		t.Errorf("other shapes became %q: %v", others, err)
	}
}
