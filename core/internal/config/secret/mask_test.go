package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const longKey = "tok_Zq81mmXw04kkPd93vB7a"

func stars(text string) string { return strings.Repeat("*", len(text)) }

func TestASecretIsFoundHoweverItIsWritten(t *testing.T) {
	masker := Masker{}.With(longKey, `pa"ss<word>\`, "first-line-of-a-key\nsecond-line-of-a-key", "12345678", "5678abcd")
	for _, text := range []string{
		longKey[:minPiece], longKey[5 : 5+minPiece], longKey[len(longKey)-minPiece:],
		`pa\"ss<word>\\`, `pa\"ss\u003cword\u003e\\`, `pa\\\"ss\\u003cword\\u003e\\\\`, `pa%22ss%3Cword%3E%5C`,
		"second-line-of-a-key", "12345678abcd",
	} {
		for pad := range stride + 1 {
			lead := strings.Repeat(" ", pad)
			if got := masker.Text(lead + text); got != lead+stars(text) {
				t.Errorf("%q became %q", lead+text, got)
			}
		}
	}
	for _, lead := range []string{"", "\xff", "\xff\xff"} {
		if got := masker.Text(base64.StdEncoding.EncodeToString([]byte(lead + longKey + "\n"))); strings.Count(got, "*") < len(longKey)*4/3-1 {
			t.Errorf("in base64 it became %q", got)
		}
	}
	for _, text := range []string{longKey[:minPiece-1], "1234567", "a line of a key"} {
		if got := masker.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestMaskedJSONStaysValid(t *testing.T) {
	masker := Masker{}.With("12345678", "nextpass", `{"a":"bcdefg","n":1}`)
	for text, want := range map[string]string{
		`{"id":12345678}`:                  `{"id":"******"}`,
		`[-1.12345678e3,"x12345678"]`:      `["***********","x********"]`,
		`"a\nextpass"`:                     `"a*********"`,
		`[{"a":"bcdefg","n":1}]`:           `[{"*":"******","*":1}]`,
		"{\n\"id\": 12345678\n}":           "{\n\"id\": \"******\"\n}",
		"[12345678]\nid 12345678\n[123456": "[\"******\"]\nid ********\n[123456",
	} {
		if got := masker.Bytes([]byte(text)); string(got) != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestDotenvSecretsAreLearnt(t *testing.T) {
	const file = "\ufeffPORT=3000\r\nexport A_TOKEN = 'made-up-1' # why\r\n# OLD_KEY=made-up-2\n" +
		"DB_PASSWORD=abc\nPG_PASSWORD=postgres\nURL=redis://app:made-up-3@cache/0\nB_KEY=${A_TOKEN}\n" +
		"C_KEY=\"made-up-first-line\nmade-up-second-line\"\nnot a variable\nIMAGE=postgres:abc\n" +
		"SMTP_PASS=made-up-4\nSECRET_KEY_BASE=made-up-5\nOTHER=x9Qm2Zt7Kp4Vw8Rb3Nc6Hd\nTOKEN_URL=https://example.com/token\n"
	const want = "\ufeffPORT=3000\r\nexport A_TOKEN = '*********' # why\r\n# OLD_KEY=*********\n" +
		"DB_PASSWORD=***\nPG_PASSWORD=********\nURL=redis://app:*********@cache/0\nB_KEY=${A_TOKEN}\n" +
		"C_KEY=\"******************\n*******************\"\nnot a variable\nIMAGE=postgres:abc\n" +
		"SMTP_PASS=*********\nSECRET_KEY_BASE=*********\nOTHER=**********************\nTOKEN_URL=https://example.com/token\n"
	masker := Masker{}.With()
	masker.LearnDotenv(file)
	if got := masker.Text(file); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAPatchIsMaskedWithItsOwnSecrets(t *testing.T) {
	const patch = "--- a/app/.env\n+++ /dev/null\n@@ -4,2 +0,0 @@ A_TOKEN=made-up-1\n B_TOKEN=made-up-2\n-C_TOKEN=made-up-3\n" +
		"--- a/.env.example\n+++ b/.env.example\n@@ -1 +1 @@\n-D_TOKEN=your-token\n+D_TOKEN=made-up-3\n"
	want := strings.NewReplacer("made-up-1", "*********", "made-up-2", "*********", "made-up-3", "*********").Replace(patch)
	if got := (Masker{}).Patch(patch); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAProjectsDotenvFilesAreFound(t *testing.T) {
	root := t.TempDir()
	for i, name := range []string{".env", "apps/web/.env.local", "node_modules/x/.env", ".env.example"} {
		path := filepath.Join(root, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte("A_TOKEN=made-up-"+"1234"[i:i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	masker := Masker{}.With()
	masker.LearnProject(root)
	if got := strings.Join(masker.Values(), " "); got != "made-up-1 made-up-2" {
		t.Errorf("learnt %s", got)
	}
}

// checkSeal checks all that a record relies on, for data that may hold the secret.
func checkSeal(t *testing.T, secret string, data []byte) {
	t.Helper()
	masked, seal, err := NewSealer(Masker{}.With(secret)).Seal(data, nil)
	if err != nil || len(masked) != len(data) || json.Valid(data) && !json.Valid(masked) {
		t.Fatalf("with %q, %q became %q: %v", secret, data, masked, err)
	}
	// The mask leaves line ends and the frame of JSON, and may itself look like a secret.
	maskable := len(secret) >= minCredential && strings.ContainsAny(secret, "ghijkmopqvwxyz") && !strings.Contains(secret, "*")
	if maskable && bytes.Contains(masked, []byte(secret)) {
		t.Fatalf("%q is still in %q", secret, masked)
	}
	if seal == nil {
		if !bytes.Equal(masked, data) {
			t.Fatalf("%q became %q with no seal", data, masked)
		}
		return
	}
	later := NewSealer(Masker{}.With())
	opened, err := later.Unseal(masked, seal)
	if err != nil || !bytes.Equal(opened, data) || !bytes.Equal(later.Bytes(data), masked) {
		t.Fatalf("with %q, %q came back as %q, and is then masked as %q: %v", secret, data, opened, later.Bytes(data), err)
	}
}

func TestWhatIsSealedComesBack(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	alphabet := strings.Split("g h k n u 0 1 7 e - \" \\ < / é 😀 \n \xff", " ")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		word := func(most int) (text string) {
			for range random.IntN(most) {
				text += alphabet[random.IntN(len(alphabet))]
			}
			return text
		}
		secret := "g" + word(24) + "0123456"
		text := word(9) + secret + word(9) + secret[:random.IntN(len(secret))] + word(3)
		once, _ := json.Marshal(map[string]any{"text": text, "n": 10123456})
		twice, _ := json.Marshal(string(once))
		for _, data := range [][]byte{[]byte(text), once, twice, bytes.Join([][]byte{once, twice, []byte(text)}, []byte("\n"))} {
			checkSeal(t, secret, data)
		}
		var shown struct{ Text string }
		if err := json.Unmarshal(Masker{}.With(secret).Bytes(once), &shown); err != nil || strings.Contains(shown.Text, secret) {
			t.Fatalf("seed %d: %q is in %q: %v", seed, secret, shown.Text, err)
		}
	}
}

func FuzzSeal(f *testing.F) {
	f.Setenv("HUMANIZE_HOME", f.TempDir())
	f.Add("12345678", `{"id":`, `}`)
	f.Add("nextpass", `"\`, `"`)
	f.Add(longKey, "--- a/.env\n+++ b/.env\n@@ @@ \n+A_KEY=\"", "\\\n")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		text := before + secret + after
		checkSeal(t, secret, []byte(text))
		masker := Masker{}.With()
		masker.LearnDotenv(text)
		if masked := masker.Patch(text); len(masked) != len(text) {
			t.Errorf("%q became %q", text, masked)
		}
	})
}

func TestRunsThatStartTogetherShareOneKey(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	var group sync.WaitGroup
	var seals [8][]byte
	for i := range seals {
		group.Go(func() { _, seals[i], _ = NewSealer(Masker{}.With(longKey)).Seal([]byte(longKey), nil) })
	}
	group.Wait()
	for _, seal := range seals {
		if opened, err := NewSealer(Masker{}).Unseal([]byte(stars(longKey)), seal); err != nil || string(opened) != longKey {
			t.Errorf("got %q, %v", opened, err)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	masker := Masker{}.With()
	for i := range 30 {
		masker.Learn(Fingerprint(string(rune(i))) + longKey)
	}
	text := strings.Repeat("ok  \tsome/package/of/a/project\t0.412s coverage: 81.5% of statements\n", 1<<14)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		masker.Text(text)
	}
}
