package guest

import (
	"encoding/json"

	"github.com/paddock-run/paddock/internal/guest/survey"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/link/mirror"
)

func answerSurvey(order link.Survey, s *link.Stream) {
	_ = json.NewEncoder(s).Encode(survey.Run("/", order))
}

// answerFetch says nothing of its own failure: the host sees that the files have no end.
func answerFetch(order link.Fetch, s *link.Stream) {
	_, _ = mirror.Open(order.Dir, "", order.Skip).Send(s, mirror.SendOptions{Caseless: order.Caseless})
}
