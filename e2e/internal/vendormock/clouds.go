package vendormock

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// What the clouds give out for any sign-in.
const (
	GoogleToken = "google-access-token"
	AzureToken  = "azure-access-token"
	SSOKeyID    = "AKIDFROMSSO"
)

// NoMetadata returns the variables that keep each cloud's SDK from asking a machine's metadata service.
func NoMetadata() []string {
	return []string{"AWS_EC2_METADATA_DISABLED=true", "METADATA_SERVER_DETECTION=none", "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential"}
}

// ServeClouds has these hosts answer as Bedrock, Vertex and Foundry do, and adds the clouds' servers for signing in.
func (v *Vendor) ServeClouds(awsRegion string, hosts ...string) {
	for _, host := range hosts {
		v.Handle(host+"/", v.signedIn(v.askCloud))
	}
	v.Handle("oauth2.googleapis.com/token", always(object{"access_token": GoogleToken, "expires_in": 3600, "token_type": "Bearer"}))
	v.Handle("login.microsoftonline.com/", always(object{"access_token": AzureToken, "expires_in": 3600, "token_type": "Bearer"}))
	v.Handle("portal.sso."+awsRegion+".amazonaws.com/federation/credentials", always(object{"roleCredentials": object{
		"accessKeyId": SSOKeyID, "secretAccessKey": "made-up", "sessionToken": "made-up", "expiration": time.Now().Add(time.Hour).UnixMilli(),
	}}))
}

// askCloud turns a cloud's request into the vendor's own.
func (v *Vendor) askCloud(w http.ResponseWriter, r *http.Request) {
	framed := strings.HasSuffix(r.URL.Path, "/invoke-with-response-stream")
	if framed || strings.HasSuffix(r.URL.Path, "/invoke") || strings.HasSuffix(r.URL.Path, "awPredict") {
		request := object{}
		_ = json.NewDecoder(r.Body).Decode(&request) // the model refuses an empty one
		request["model"] = "claude-in-a-cloud"
		request["stream"] = framed || request["stream"] == true
		body, _ := json.Marshal(request) // it was JSON
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.URL.Path = "/v1/messages"
	}
	if !framed {
		v.askModel(w, r)
		return
	}
	answer := httptest.NewRecorder()
	v.askModel(answer, r)
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	w.WriteHeader(answer.Code)
	for line := range strings.Lines(answer.Body.String()) {
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			_, _ = w.Write(amazonFrame(data)) // the client may have gone
		}
	}
}

// amazonFrame wraps one event as Amazon's event streams do.
func amazonFrame(event string) []byte {
	const stringType, framing = 7, 16
	var headers []byte
	for name, value := range map[string]string{":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"} {
		headers = append(append(headers, byte(len(name))), name...)
		headers = binary.BigEndian.AppendUint16(append(headers, stringType), uint16(len(value)))
		headers = append(headers, value...)
	}
	payload := `{"bytes":"` + base64.StdEncoding.EncodeToString([]byte(event)) + `"}`
	frame := binary.BigEndian.AppendUint32(nil, uint32(framing+len(headers)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(append(frame, headers...), payload...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}
