package pod

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

const (
	// dialTime outlasts the first retransmission, so one lost packet is not taken for a policy.
	dialTime = 1200 * time.Millisecond
	dialGap  = 100 * time.Millisecond
	// misses is how many rounds in a row must fail for a port to count as shut.
	misses = 2
)

// dial waits for a network policy to take effect, which the cluster does not announce.
func dial(timeout time.Duration, wantOpen bool, addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("no address to dial")
	}
	deadline := time.Now().Add(timeout)
	for missed := 0; ; time.Sleep(dialGap) {
		open, err := round(addresses)
		if missed++; open > 0 {
			missed = 0
		}
		switch {
		case wantOpen && open == len(addresses), !wantOpen && missed == misses:
			return writeVerdict(Done)
		case time.Now().Before(deadline):
		case wantOpen:
			return errors.Join(writeVerdict(Refused), err)
		case open > 0:
			return errors.Join(writeVerdict(Refused), fmt.Errorf("connections still succeed after %v", timeout))
		}
	}
}

func round(addresses []string) (open int, err error) {
	for _, address := range addresses {
		conn, dialErr := net.DialTimeout("tcp", net.JoinHostPort(address, strconv.Itoa(Port)), dialTime)
		if dialErr != nil {
			err = dialErr
			continue
		}
		conn.Close()
		open++
	}
	return open, err
}
