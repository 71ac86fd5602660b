package kubernetes

import (
	"net/http"
	"sync/atomic"
	"time"
)

// clock tells the API server's time, from its answers. By a clock that runs fast, other plugins' new pods would look abandoned.
type clock struct {
	ahead atomic.Int64 // of this machine's
}

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (c *clock) follow(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
				c.ahead.Store(int64(time.Until(date)))
			}
		}
		return response, err
	})
}
