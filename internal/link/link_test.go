package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock-run/paddock/internal/testrig"
)

func TestMain(m *testing.M) {
	if os.Getenv(sleeperVariable) != "" {
		sleeper()
		return
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func ignore(Header, *Stream) {}

func pair(t testing.TB, handle func(Header, *Stream)) (host, guest *Link) {
	a, b := net.Pipe()
	host, guest = New(a, Host, DefaultLease, handle), New(b, Guest, DefaultLease, ignore)
	t.Cleanup(host.Close)
	t.Cleanup(guest.Close)
	return host, guest
}

// connected returns the guest's and the host's end of one stream.
func connected(t *testing.T) (near, far *Stream) {
	accepted := make(chan *Stream)
	_, guest := pair(t, func(_ Header, s *Stream) {
		accepted <- s
		<-s.link.Done()
	})
	near, err := guest.Open(Header{Kind: KindConnection})
	must(t, err)
	return near, <-accepted
}

func (l *Link) liveStreams() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.live, l.session.NumStreams())
}

func TestHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	near, far := connected(t)
	for _, ends := range [][2]*Stream{{near, far}, {far, near}} {
		_, err := io.WriteString(ends[0], "hello")
		must(t, errors.Join(err, ends[0].CloseWrite()))
		if got, err := io.ReadAll(ends[1]); err != nil || string(got) != "hello" {
			t.Fatalf("read %q, %v", got, err)
		}
	}
}

func TestCloseFailsThePeersWritesButKeepsWhatWasSent(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		near, far := connected(t)
		failed := make(chan error)
		go func() {
			_, err := io.Copy(far, io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<30))
			failed <- err
		}()
		synctest.Wait() // the window is full
		_, err := io.WriteString(near, "bye")
		must(t, errors.Join(err, near.Close()))
		_, err = near.Write([]byte("late"))
		wantErr(t, err, net.ErrClosed)
		wantErr(t, <-failed, syscall.EPIPE)
		if got, err := io.ReadAll(far); err != nil || string(got) != "bye" {
			t.Fatalf("read %q, %v", got, err)
		}
	})
}

func TestCloseWakesBlockedCalls(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		for range 20 {
			near, _ := connected(t)
			woken := make(chan error, 2)
			go func() { _, err := near.Read(make([]byte, 1)); woken <- err }()
			go func() { _, err := near.Write(make([]byte, 2*window)); woken <- err }()
			synctest.Wait()
			must(t, near.Close())
			_ = near.SetDeadline(time.Time{})
			synctest.Wait()
			if len(woken) != 2 {
				t.Fatalf("%d of 2 calls woke", len(woken))
			}
			wantErr(t, <-woken, net.ErrClosed)
			wantErr(t, <-woken, net.ErrClosed)
		}
	})
}

func TestDeadlines(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		near, far := connected(t)
		must(t, near.SetDeadline(time.Now().Add(time.Second)))
		_, err := near.Read(make([]byte, 1))
		wantErr(t, err, os.ErrDeadlineExceeded)
		_, err = near.Write(make([]byte, 2*window))
		wantErr(t, err, os.ErrDeadlineExceeded)
		must(t, near.SetDeadline(time.Time{}))
		must(t, far.Send("still usable"))
		must(t, near.Receive(new(string)))
	})
}

func TestABrokenLinkIsNotACleanEnd(t *testing.T) {
	near, far := connected(t)
	far.link.Abort(ErrClosed)
	_, err := io.ReadAll(near)
	wantErr(t, err, ErrClosed)
	_, err = near.link.Open(Header{})
	wantErr(t, err, ErrClosed)
}

func TestBulkDataArrivesIntact(t *testing.T) {
	_, guest := pair(t, func(_ Header, s *Stream) { _, _ = io.Copy(s, s) })
	var all sync.WaitGroup
	for seed := range byte(4) {
		sent := make([]byte, 4<<20)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(sent)
		s, err := guest.Open(Header{Kind: KindConnection})
		must(t, err)
		all.Go(func() { _, _ = s.Write(sent); _ = s.CloseWrite() })
		all.Go(func() {
			if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("stream %d: %d bytes came back, %v", seed, len(got), err)
			}
		})
	}
	all.Wait()
}

func TestThousandsOfShortStreamsLeaveNothing(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		host, guest := pair(t, ignore)
		for range 3 * maxStreams {
			s, err := guest.Open(Header{Kind: KindConnection})
			must(t, err)
			must(t, s.Close())
		}
		synctest.Wait()
		must(t, host.Err())
		if left := host.liveStreams() + guest.liveStreams(); left != 0 {
			t.Fatalf("%d streams are left", left)
		}
	})
}

// A client that gives up on many slow dials must not cost the run its link.
func TestAbandonedStreamsWaitForASlowHost(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		host, guest := pair(t, func(Header, *Stream) { time.Sleep(time.Minute) })
		for range 2 * maxStreams {
			s, err := guest.Open(Header{Kind: KindConnection})
			must(t, err)
			must(t, s.Close())
		}
		time.Sleep(time.Minute)
		must(t, host.Err())
	})
}

func TestOutputComesInOrderBeforeTheExit(t *testing.T) {
	near, far := connected(t)
	out, want := NewOutput(near), Exit{Code: 3, OOMKills: 1}
	must(t, errors.Join(out.Write(Stdout, []byte("a")), out.Write(Stderr, []byte("b")), out.Exit(want)))
	var got []byte
	exit, err := ReadOutput(far, func(channel Channel, p []byte) { got = append(append(got, byte(channel)), p...) })
	if err != nil || exit != want || string(got) != "\x01a\x02b" {
		t.Fatalf("got %q, %+v, %v", got, exit, err)
	}
}
