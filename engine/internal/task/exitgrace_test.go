package task

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestTheExitGraceCountsFromTheLatestAnswer(t *testing.T) {
	const (
		answer = `{"type":"done","ok":true,"text":"x"}` + "\n"
		work   = `{"type":"tool","id":"1","name":"build"}` + "\n"
		noise  = `{"type":"tick"}` + "\n"
		never  = time.Duration(math.MaxInt64)
	)
	echo, err := adapters.Find("echo", "")
	assert.NoError(t, err)
	for name, c := range map[string]struct {
		lines      []string      // 40 seconds apart
		answeredAt time.Duration // when the caller answered the last question; 0 if none was asked
		want       time.Duration
	}{
		"an answer":                {[]string{answer}, 0, time.Minute},
		"noise does not extend it": {[]string{answer, noise}, 0, time.Minute},
		"work ends it":             {[]string{answer, work}, 0, never},
		"a second answer":          {[]string{answer, work, noise, answer}, 0, 3 * time.Minute},
		"work and answer together": {[]string{answer, work + answer}, 0, 100 * time.Second},
		"no answer":                {[]string{work}, 0, never},
		"an open question":         {[]string{answer}, 5*time.Minute + time.Second, 6*time.Minute + time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, w, in := time.Now(), newExitWatch(time.Minute), echo.Program().New(interpret.Options{})
				for i, line := range c.lines {
					time.AfterFunc(time.Duration(i)*40*time.Second, func() { w.feed(in, []byte(line)) })
				}
				got := never
				for giveUp, waiting := time.After(time.Hour), true; waiting && got == never; {
					select {
					case <-giveUp:
						waiting = false
					case <-w.timer.C:
						if w.expire(max(0, time.Since(began)-c.answeredAt)) {
							got = time.Since(began)
						}
					}
				}
				assert.Equal(t, got, c.want)
				assert.Equal(t, w.answered(), c.want != never, "silence is no stall")
			})
		})
	}
}
