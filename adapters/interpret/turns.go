package interpret

import "strings"

// Turns returns how many model replies have begun.
func (in *Interpreter) Turns() int { return in.turns.count }

// turns counts model replies: by their ids where the adapter sets turn, and
// otherwise from the order of events, since a reply is text and then calls.
type turns struct {
	count int

	named bool
	id    string

	last     phase
	sameLine bool // the current line already belongs to a counted reply
}

type phase int

const (
	between   phase = iota // the next text or call begins a reply
	streaming              // after a delta
	spoke                  // after a whole message
	repeated               // after the whole of a message that came as deltas
	calling                // after a tool call
)

func (t *turns) name(id string) {
	if id = id[:min(len(id), maxName)]; id != "" && id != t.id {
		t.id = strings.Clone(id)
		t.count++
	}
}

func (t *turns) nextLine() { t.sameLine = false }

// text notes a message, and reports whether it goes on from the one before.
func (t *turns) text(delta bool) (continues bool) {
	switch {
	case delta:
		continues = t.last == streaming || t.last == spoke
		t.advance(streaming, !continues)
	case t.last == streaming:
		t.advance(repeated, false)
	default:
		t.advance(spoke, true)
	}
	return continues
}

func (t *turns) call() { t.advance(calling, t.last == between) }

// endReply notes input to the model: a tool's outcome or a user's message.
func (t *turns) endReply() { t.last = between }

// skippedLine stands in for a tool's outcome in an adapter that maps none.
func (t *turns) skippedLine() {
	if t.last == calling {
		t.endReply()
	}
}

func (t *turns) advance(to phase, begins bool) {
	if begins && !t.sameLine && !t.named {
		t.count++
	}
	t.last, t.sameLine = to, true
}
