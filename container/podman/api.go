package podman

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/paddock-run/paddock/container/internal/reach"
)

// apiError is a request that the service refused.
type apiError struct {
	Status  int
	Message string
}

func (e *apiError) Error() string { return e.Message }

func isNotFound(err error) bool {
	var refused *apiError
	return errors.As(err, &refused) && refused.Status == http.StatusNotFound
}

func (r *Runtime) ping(ctx context.Context) error {
	return r.call(ctx, http.MethodGet, "/_ping", nil, nil, nil)
}

// do makes one request of the libpod API; path is already escaped. A refusal wraps an
// [*apiError], and every error is classified. The caller closes the response's body.
func (r *Runtime) do(ctx context.Context, method, path string, query url.Values, header http.Header, body io.Reader) (*http.Response, error) {
	// DoRequest answers an error, even cancellation, by sleeping and sending the half-read request again. So it is shown none.
	var failed error
	conn := *r.conn
	conn.Client = &http.Client{Transport: roundTripper(func(req *http.Request) (resp *http.Response, _ error) {
		if resp, failed = r.conn.Client.Transport.RoundTrip(req); failed != nil {
			resp = &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}
		}
		return resp, nil
	})}
	resp, err := conn.DoRequest(ctx, body, method, strings.ReplaceAll(path, "%", "%%"), query, header) // which takes the path as a format string
	if failed != nil {
		return nil, cmp.Or(ctx.Err(), reach.Classify(&url.Error{Op: method, URL: path, Err: failed}))
	} else if err != nil {
		return nil, reach.Classify(err)
	}
	if resp.IsSuccess() || resp.StatusCode == http.StatusSwitchingProtocols {
		return resp.Response, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status alone will do
	var refusal struct{ Message string }
	_ = json.Unmarshal(text, &refusal) // and so will text that is not JSON
	return nil, reach.Classify(&apiError{Status: resp.StatusCode, Message: cmp.Or(refusal.Message, string(bytes.TrimSpace(text)), resp.Status)})
}

// call is do with JSON both ways. in and out may be nil.
func (r *Runtime) call(ctx context.Context, method, path string, query url.Values, in, out any) error {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(data)
	}
	resp, err := r.do(ctx, method, path, query, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil || out == nil {
		return reach.Classify(err)
	}
	return json.Unmarshal(data, out)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
