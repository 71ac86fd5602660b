package event

import (
	"cmp"
	"math"
)

// Progress reports work that paddock does around the harness, such as a pull or a build.
type Progress struct {
	Phase   string `json:"phase"`
	Detail  string `json:"detail,omitempty"`
	Current int64  `json:"current,omitempty"`
	Total   int64  `json:"total,omitempty"`
}

// Started says that the sandbox passed its checks and the harness is being launched.
type Started struct {
	Kind        string `json:"kind"`          // the adapter's id
	Ref         string `json:"ref,omitempty"` // the model, if one was set
	ConfigHash  string `json:"config_hash"`
	Image       string `json:"image,omitempty"` // a digest
	Runtime     string `json:"runtime"`
	ParentRunID string `json:"parent_run_id,omitempty"`
	UID         int    `json:"uid"` // the harness's, as the sandbox sees it
}

// Session carries the harness's conversation id.
type Session struct {
	SessionID string `json:"session_id"`
}

// Message is text from the conversation. A delta continues the message before it.
type Message struct {
	Role  string `json:"role"`
	Text  string `json:"text"`
	Delta bool   `json:"delta,omitempty"`
}

// The outcomes of a [ToolCall]. An empty status means that it is not known.
const (
	ToolOK    = "ok"
	ToolError = "error"
)

// ToolCall is a call or its outcome. The two share an ID where the harness gives one.
type ToolCall struct {
	Tool         string `json:"tool"`
	ID           string `json:"id,omitempty"`
	InputSummary string `json:"input_summary,omitempty"`
	Status       string `json:"status"`
}

// The kinds of [Artifact].
const (
	FileChange = "file_change"
	Media      = "media"
	Structured = "structured"
)

// Artifact is something that the run made.
type Artifact struct {
	Kind string `json:"artifact_kind"`
	Path string `json:"path,omitempty"`
	Ref  string `json:"ref,omitempty"`
	MIME string `json:"mime,omitempty"`
}

// Usage is an increment as an event, and the run's total inside a [Result].
// No token is in two of its counts.
type Usage struct {
	Unit             string   `json:"unit,omitempty"`
	InputTokens      int64    `json:"input_tokens"` // neither read from nor written to a cache
	CachedTokens     int64    `json:"cached_tokens"`
	CacheWriteTokens int64    `json:"cache_write_tokens"`
	OutputTokens     int64    `json:"output_tokens"`    // without the reasoning tokens
	ReasoningTokens  int64    `json:"reasoning_tokens"` // zero where the provider counts them as output
	Amount           float64  `json:"amount,omitempty"` // of Unit, where that is not tokens
	CostUSD          *float64 `json:"cost_usd,omitempty"`
	Model            string   `json:"model,omitempty"` // of an increment; a total names none
	// Partial says that more may have been spent: a model had no price, or some usage was never told.
	Partial bool `json:"partial,omitempty"`
}

// Add adds an increment to a total.
func (u *Usage) Add(more Usage) {
	u.Unit, u.Partial = cmp.Or(u.Unit, more.Unit), u.Partial || more.Partial
	u.InputTokens += more.InputTokens
	u.CachedTokens += more.CachedTokens
	u.CacheWriteTokens += more.CacheWriteTokens
	u.OutputTokens += more.OutputTokens
	u.ReasoningTokens += more.ReasoningTokens
	u.Amount = finiteSum(u.Amount, more.Amount)
	if more.CostUSD != nil {
		cost := *more.CostUSD
		if u.CostUSD != nil {
			cost = finiteSum(cost, *u.CostUSD)
		}
		u.CostUSD = &cost
	}
}

// finiteSum stops short of infinity, which JSON cannot hold: the result could then not be written.
func finiteSum(a, b float64) float64 { return max(-math.MaxFloat64, min(a+b, math.MaxFloat64)) }

// ApprovalRequested is the harness asking for a capability that it was not granted.
type ApprovalRequested struct {
	ID         string `json:"id"`
	Capability string `json:"capability"`
	Rationale  string `json:"rationale,omitempty"`
	// WaitSeconds is set, only ever by paddock, if the question is open: an answer is awaited for that long.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

// ApprovalResponse answers the [ApprovalRequested] with the same ID.
type ApprovalResponse struct {
	ID        string `json:"id"`
	Granted   bool   `json:"granted"`
	Responder string `json:"responder"`
}

// InputRequested is the harness asking a question.
type InputRequested struct {
	ID            string   `json:"id"`
	Question      string   `json:"question"`
	Options       []string `json:"options,omitempty"`
	QuestionClass string   `json:"question_class,omitempty"`
	// WaitSeconds is set, only ever by paddock, if the question is open: an answer is awaited for that long.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

// InputResponse answers the [InputRequested] with the same ID.
type InputResponse struct {
	ID        string `json:"id"`
	Answer    string `json:"answer"`
	Responder string `json:"responder"`
}

// Egress is one decision about an outbound connection.
type Egress struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule,omitempty"`   // the rule that allowed it
	Reason  string `json:"reason,omitempty"` // why it was refused or, if allowed, not reached
	// Brokered says that a refused host is the model's provider. To allow it would let the harness past the key broker.
	Brokered bool `json:"brokered,omitempty"`
}

// Warning is something to know that does not end the run.
type Warning struct {
	Text string `json:"text"`
}

// Raw is a line of the harness's output, untranslated.
type Raw struct {
	Line string `json:"line"`
}

// Type implements [Body].
func (*Progress) Type() string { return "progress" }

// Type implements [Body].
func (*Started) Type() string { return "started" }

// Type implements [Body].
func (*Session) Type() string { return "session" }

// Type implements [Body].
func (*Message) Type() string { return "message" }

// Type implements [Body].
func (*ToolCall) Type() string { return "tool_call" }

// Type implements [Body].
func (*Artifact) Type() string { return "artifact" }

// Type implements [Body].
func (*Usage) Type() string { return "usage" }

// Type implements [Body].
func (*ApprovalRequested) Type() string { return "approval_requested" }

// Type implements [Body].
func (*ApprovalResponse) Type() string { return "approval_response" }

// Type implements [Body].
func (*InputRequested) Type() string { return "input_requested" }

// Type implements [Body].
func (*InputResponse) Type() string { return "input_response" }

// Type implements [Body].
func (*Egress) Type() string { return "egress" }

// Type implements [Body].
func (*Warning) Type() string { return "warning" }

// Type implements [Body].
func (*Raw) Type() string { return "raw" }
