package runstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/state/inherit"
)

const requestFile = "request.json"

// SaveRequest stores what the run passes on.
func (r *Run) SaveRequest(stored inherit.Stored) error { return WriteJSON(r.Path(requestFile), stored) }

// Request returns what the run passes on. Of a run of the first release, that is what its record tells.
func (r *Run) Request() (stored inherit.Stored, err error) {
	if r.Damage != nil {
		return stored, r.Damage
	}
	data, err := os.ReadFile(r.Path(requestFile))
	if errors.Is(err, fs.ErrNotExist) && r.Revision == 0 {
		return r.partialRequest(), nil
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields() // to pass over a later version's option would be to run with less
		if err = decoder.Decode(&stored); err == nil && len(stored.Names()) == 0 {
			err = errors.New("it is not a run's request")
		}
	}
	if err != nil {
		return inherit.Stored{}, fmt.Errorf("the options of run %s cannot be read: %s: %s. Give them again to `paddock run --resume %[1]s %[4]s`",
			r.ID, r.Path(requestFile), describe(err), r.Adapter)
	}
	return stored, nil
}

func (r *Run) partialRequest() inherit.Stored {
	stored := inherit.Stored{Partial: true, Withheld: map[string]string{}, Request: request.Request{
		Adapter: r.Adapter, Labels: r.Labels, Image: r.Settings.Image, BaseImage: r.Settings.BaseImage, Config: r.Settings.Config,
	}}
	for _, key := range r.Settings.Withheld {
		stored.Withheld["config."+key] = ""
	}
	return stored
}
