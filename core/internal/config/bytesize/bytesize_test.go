package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "1_000": 1000, "12b": 12, "512M": 512 << 20, "16 g": 16 << 30, "1.5GiB": 3 << 29, "2Gi": 2 << 30, "1tb": 1 << 40, "0.1k": 103,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "-1", "1x", "1gg", "nan", "inf", "1e30", "1,5G"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q is read as %d", text, got)
		}
	}
}
