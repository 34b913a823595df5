package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/sdk/plugin"
)

// errRefused is wrapped when a server turns the key down.
var errRefused = errors.New("refused the key")

// serverModels asks a server for its models, which costs nothing. Its errors
// leave out what the server said, since that may repeat the key.
func serverModels(ctx context.Context, dialect plugin.Dialect, server gateway.Upstream) ([]string, error) {
	address, err := server.Locate(dialect, "/v1/models")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	server.Sign(request.Header)
	if dialect == plugin.AnthropicMessages {
		request.Header.Set("Anthropic-Version", "2023-06-01")
		request.URL.RawQuery = "limit=1000" // or the list stops at 20
	}
	transport := server.Network.Transport()
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, CheckRedirect: sameHost}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w; check the URL, and that the server is running", server.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%s %w (%d)", server.URL, errRefused, response.StatusCode)
	default:
		return nil, fmt.Errorf("%s answered %d: %w", address, response.StatusCode, errNoList)
	}
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(response.Body, catalogLimit)).Decode(&list) != nil || len(list.Data) == 0 {
		return nil, fmt.Errorf("%s answered with no models in its first %d MiB: %w", address, catalogLimit>>20, errNoList)
	}
	var names []string
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names, nil
}

// errNoList is wrapped when a server is there but has no list, as many have not.
var errNoList = errors.New("check the URL, or name the models with `hmz account update --models`")

func sameHost(next *http.Request, earlier []*http.Request) error {
	const most = 5
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(earlier) > most {
		return errors.New("it redirects to another host, or without end")
	}
	return nil
}
