package broker

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/redact"
)

// minRealKey tells a key from a local model's placeholder, which may be a word of the model's answer.
const minRealKey = 20

// withheld are the reply's headers that are about its connection, or would give the harness a login or another address.
var withheld = []string{
	"Alt-Svc", "Authorization", "Connection", "Content-Length", "Keep-Alive", "Location", "Proxy-Authenticate",
	"Set-Cookie", "Trailer", "Transfer-Encoding", "Upgrade",
}

func (b *Broker) writeHeader(w http.ResponseWriter, reply *http.Response) {
	for name, values := range reply.Header {
		if slices.Contains(withheld, name) || strings.EqualFold(name, b.config.Header) {
			continue
		}
		for _, value := range values {
			w.Header().Add(name, b.key.Text(value))
		}
	}
	w.WriteHeader(reply.StatusCode)
}

// relayError masks the key, which a provider may quote in refusing it.
func (b *Broker) relayError(w http.ResponseWriter, reply *http.Response) {
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes+1))
	if encoding := reply.Header.Get("Content-Encoding"); err != nil || len(body) > maxErrorBytes || encoding != "" && encoding != "identity" {
		answer(w, reply.StatusCode, "upstream_error", "the upstream's error could not be searched for the key, so it is withheld")
		return
	}
	b.writeHeader(w, reply)
	_, _ = io.WriteString(w, b.key.Text(string(body)))
}

// relay passes on each piece as it comes. It reads to the end even if the harness has gone, since the usage comes last.
func (b *Broker) relay(w http.ResponseWriter, reply *http.Response, meter io.Writer) error {
	b.writeHeader(w, reply)
	control, listening := http.NewResponseController(w), true
	send := func(text string) {
		if listening {
			_ = control.SetWriteDeadline(time.Now().Add(stallLimit))
			_, err := io.WriteString(w, text)
			listening = err == nil && control.Flush() == nil
			_ = control.SetWriteDeadline(time.Time{})
		}
	}
	send("")
	masked := redact.Stream{Set: &b.key, Blind: true}
	if len(b.config.Key) < minRealKey {
		masked.Set = &redact.Set{}
	}
	piece := make([]byte, 32<<10)
	for {
		n, err := reply.Body.Read(piece)
		_, _ = meter.Write(piece[:n])
		send(masked.Next(string(piece[:n])))
		if errors.Is(err, io.EOF) {
			send(masked.Flush())
			return nil
		} else if err != nil {
			return err
		}
	}
}
