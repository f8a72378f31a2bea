//go:build unix

package microvm

import "github.com/cordon-sandbox/cordon/internal/backend"

func (t tier) image(options backend.Options) (string, error) { return t.settings.Image, nil }
