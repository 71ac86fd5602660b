package netpolicy

import (
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

func (v Verdict) refused(reason string) Verdict {
	return Verdict{Host: v.Host, Port: v.Port, Reason: reason}
}

func (v Verdict) malformed() bool { return v.Reason == ReasonBadName || v.Reason == ReasonBadPort }

func (v Verdict) authority() string { return authority(v.Host, v.Port) }

func authority(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// failures words the reasons for which an allowed destination gets no connection.
var failures = map[string]string{
	ReasonUnresolved:          "its name could not be resolved",
	ReasonUnreachable:         "it could not be reached",
	ReasonUpstreamUnreachable: "the company proxy could not be reached, or its certificate is not trusted. Check HTTPS_PROXY and HTTP_PROXY on the host",
	ReasonUpstreamAuth:        "the company proxy wants a valid user and password. Put them in HTTPS_PROXY and HTTP_PROXY on the host",
	ReasonUpstreamRefused:     "the company proxy refused it or could not reach it",
}

// explain tells the sandbox why it got no connection. It gives no resolved
// address and no system error, which would map the operator's network.
func (p *Policy) explain(host rule.Host, v Verdict) (status int, text string) {
	if _, literal := host.Addr(); literal && (v.Reason == ReasonPrivateAddress || v.Reason == ReasonReservedAddress) {
		return http.StatusForbidden, fmt.Sprintf(
			"%s is not a public address. To allow it, run with --allow %s", v.Host, rule.For(host, v.Port))
	}
	if p.Brokered(v) {
		return http.StatusForbidden, fmt.Sprintf("%s is the model's provider, which this run reaches only through the key broker", v.Host)
	}
	switch v.Reason {
	case ReasonUnresolved:
		return http.StatusBadGateway, fmt.Sprintf("%s is allowed, but its name could not be resolved", v.Host)
	case ReasonUnreachable:
		return http.StatusBadGateway, fmt.Sprintf("%s is allowed, but could not be reached", v.authority())
	case ReasonUpstreamUnreachable, ReasonUpstreamAuth, ReasonUpstreamRefused:
		return http.StatusBadGateway, fmt.Sprintf("%s is allowed, but %s", v.authority(), failures[v.Reason])
	case ReasonHostMismatch:
		return http.StatusForbidden, fmt.Sprintf("this connection is to %s, and the request names another host", v.Host)
	case ReasonBadProtocol:
		return http.StatusForbidden, fmt.Sprintf("this connection to %s carries only well-formed HTTP/1, without CONNECT", v.Host)
	case ReasonBadRequest:
		return http.StatusBadRequest, "TRACE is not sent through a company proxy"
	case ReasonBadName:
		return http.StatusForbidden, fmt.Sprintf(`"%s" is not a plain host name or IP address, so no rule can allow it`, v.Host)
	case ReasonBadPort:
		return http.StatusForbidden, fmt.Sprintf("the request for %s needs a port from 1 to 65535", v.Host)
	case ReasonPrivateAddress:
		return http.StatusForbidden, fmt.Sprintf(
			"%s resolves to a private address. To allow it, run with --add-host %[1]s:IP or --allow-private", v.Host)
	case ReasonReservedAddress:
		return http.StatusForbidden, fmt.Sprintf(
			"%s resolves to a link-local or reserved address. To allow it, run with --add-host %[1]s:IP", v.Host)
	}
	return http.StatusForbidden, fmt.Sprintf(
		"%s is not on the allowlist. To allow it, run with --allow %s", v.authority(), rule.For(host, v.Port))
}
