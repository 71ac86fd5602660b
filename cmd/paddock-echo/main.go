// Command paddock-echo is the harness of the bundled echo adapter. It needs no
// model and no key, so it shows what a sandbox allows. Each line of the task is
// a step:
//
//	write PATH TEXT    replace a file with a line of text
//	append PATH TEXT   add a line to a file
//	get URL            fetch a page
//	sleep DURATION     wait
//	ask CAPABILITY     wait for approval
//	question TEXT      wait for an answer, and say it
//	fail TEXT          give up
//
// Any other line is said back.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type line = map[string]any

func emit(fields line) { _ = json.NewEncoder(os.Stdout).Encode(fields) }

var tools = map[string]func(ctx context.Context, input string) (string, error){
	"write":  func(_ context.Context, input string) (string, error) { return save(input, os.O_TRUNC) },
	"append": func(_ context.Context, input string) (string, error) { return save(input, os.O_APPEND) },
	"get":    get,
	"sleep":  sleep,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	answer, ok := work(ctx)
	stop()
	emit(line{"type": "done", "ok": ok, "text": answer})
	if !ok {
		os.Exit(1)
	}
}

func work(ctx context.Context) (answer string, ok bool) {
	args := os.Args[1:]
	live := len(args) > 0 && args[0] == "--live"
	if live {
		args = args[1:]
	}
	task, err := readTask(live)
	if err != nil {
		return err.Error(), false
	}
	session := strings.ToLower(rand.Text())
	if len(args) > 0 {
		session = args[0]
	}
	emit(line{"type": "session", "id": session})
	for index, step := range strings.Split(task, "\n") {
		step = strings.TrimSpace(step)
		name, input, _ := strings.Cut(step, " ")
		switch tool := tools[name]; {
		case ctx.Err() != nil:
			return "Stopped by a signal.", false
		case step == "":
			continue
		case name == "fail":
			return input, false
		case name == "ask" || name == "question":
			emit(line{"type": name, "text": input})
			if answer, ok = awaitReply(ctx, input); !ok {
				return answer, false
			}
		case tool == nil:
			answer = step
		default:
			id := strconv.Itoa(index + 1)
			emit(line{"type": "tool", "id": id, "name": name, "input": input})
			if answer, err = tool(ctx, input); err != nil {
				answer = err.Error()
			}
			emit(line{"type": "tool_done", "id": id, "name": name, "ok": err == nil})
		}
		emit(line{"type": "say", "text": answer})
	}
	return answer, ctx.Err() == nil
}

// message is a line of stdin under --live: first the task, then each reply.
type message struct {
	OK   bool   `json:"ok"`
	Text string `json:"text"`
}

var messages = json.NewDecoder(os.Stdin)

func readTask(live bool) (string, error) {
	if live {
		var task message
		err := messages.Decode(&task)
		return task.Text, err
	}
	task, err := io.ReadAll(os.Stdin)
	return string(task), err
}

func awaitReply(ctx context.Context, asked string) (text string, ok bool) {
	replies := make(chan message, 1)
	go func() {
		var reply message
		if messages.Decode(&reply) != nil {
			reply = message{Text: "No answer came."}
		}
		replies <- reply
	}()
	select {
	case <-ctx.Done():
		return "Stopped by a signal.", false
	case reply := <-replies:
		return cmp.Or(reply.Text, "Approved: "+asked), reply.OK
	}
}

func save(input string, mode int) (string, error) {
	path, text, _ := strings.Cut(input, " ")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return "", err
	}
	if _, err := fmt.Fprintln(file, text); err != nil {
		_ = file.Close()
		return "", err
	}
	return "Saved " + path + ".", file.Close()
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 400))
	if err != nil {
		return "", err
	}
	summary := response.Status + ": " + strings.TrimSpace(string(body))
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("%s", summary)
	}
	return summary, nil
}

func sleep(ctx context.Context, input string) (string, error) {
	duration, err := time.ParseDuration(input)
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-time.After(duration):
		return "Slept for " + input + ".", nil
	}
}
