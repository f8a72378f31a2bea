package registries

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/shape"
)

// malformed does not pass on a decoder's error, which may quote a token.
func malformed(name string) error {
	return hint.Wrap(fmt.Errorf("%s is malformed", name), "mend it, or name the hosts with --allow-host")
}

func decodeTOML[File any](name, text string) (file File, err error) {
	if err := shape.TOML(name, text, shape.MaxTOMLKeys); err != nil {
		return file, err
	}
	if toml.Unmarshal([]byte(text), &file) != nil {
		return file, malformed(name)
	}
	return file, nil
}

// maxXMLTags bounds what a file costs to decode, and to compare with itself.
const maxXMLTags = 10_000

func decodeXML[File any](name, text string) (file File, err error) {
	if strings.Count(text, "<") > maxXMLTags {
		return file, hint.Wrap(fmt.Errorf("%s: %w of %d tags", name, shape.ErrLimit, maxXMLTags),
			"remove what is not needed")
	}
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	// Only ASCII matters here, which reads the same whatever encoding is declared.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if strings.TrimSpace(text) != "" && decoder.Decode(&file) != nil {
		return file, malformed(name)
	}
	return file, nil
}
