package testrig

import (
	"context"
	"net/http"
)

func (e EngineInfo) Get(ctx context.Context, path string) ([]byte, error) {
	return e.call(ctx, http.MethodGet, path, nil)
}
