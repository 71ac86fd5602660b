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

func (v Verdict) authority() string {
	return net.JoinHostPort(v.Host, strconv.Itoa(v.Port))
}

// explain tells the sandbox why it got no connection. It gives no resolved
// address and no system error, which would map the operator's network.
func explain(host rule.Host, v Verdict) (status int, text string) {
	switch v.Reason {
	case ReasonUnresolved:
		return http.StatusBadGateway, fmt.Sprintf("%s is allowed, but its name could not be resolved", v.Host)
	case ReasonUnreachable:
		return http.StatusBadGateway, fmt.Sprintf("%s is allowed, but could not be reached", v.authority())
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
