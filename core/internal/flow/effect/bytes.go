package effect

import (
	"encoding/json"
	"unicode/utf8"
)

// Bytes is text that comes back from JSON unchanged even if it is not UTF-8.
type Bytes string

type binary struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON writes a string where it can.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(b)) {
		return json.Marshal(string(b))
	}
	return json.Marshal(binary{[]byte(b)})
}

// UnmarshalJSON reads either form.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(b))
	}
	var decoded binary
	err := json.Unmarshal(data, &decoded)
	*b = Bytes(decoded.Base64)
	return err
}
