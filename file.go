package agentrunner

import (
	"net/http"
	"os"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// The sizes up to which a file can be put in the prompt itself. In base64 they
// stay under the smallest limits of the vendors' APIs.
const (
	maxInlinePicture = 3 << 20
	maxInlineFile    = 14 << 20
)

// File is a file that the host has attached to a [Prompt].
//
// For adapters.
type File struct {
	Path      string // absolute, with links resolved
	MediaType string // taken from Data, such as "application/pdf"
	Data      []byte
}

// WithFile attaches a file. A picture, or a type that the agent takes natively such
// as PDF, goes in the prompt. For any other file, and a large one, the model gets
// the path, and may read that file at every access level while the runner lives.
// A relative path starts at the host's working folder. With a file, the prompt's
// text may be empty.
func WithFile(path string) PromptOption {
	return func(p *Prompt) { p.Files = append(p.Files, File{Path: path}) }
}

// load checks the file, and reads it if it is small enough to go in the prompt.
func (f *File) load() error {
	info, err := os.Stat(f.Path)
	if err != nil {
		return Errorf(ErrInvalidOptions, "cannot attach the file: %w", err)
	}
	if !info.Mode().IsRegular() {
		return Errorf(ErrInvalidOptions, "cannot attach %q: it is not a regular file", f.Path)
	}
	f.Path = paths.Real(absolute(f.Path))
	if info.Size() > maxInlineFile {
		return nil
	}
	if f.Data, err = os.ReadFile(f.Path); err != nil {
		return Errorf(ErrInvalidOptions, "cannot attach the file: %w", err)
	}
	f.MediaType, _, _ = strings.Cut(http.DetectContentType(f.Data), ";")
	return nil
}

// placeFiles moves pictures to p.Images, leaves in p.Files what the agent takes,
// and returns the paths of the rest.
func (conn *connection) placeFiles(p *Prompt) (referred []string) {
	taker, takesFiles := conn.agent.(FileTaker)
	takesPictures := conn.host.conversation.capabilities().Images
	files := p.Files
	p.Files = nil
	for _, f := range files {
		switch {
		case isPicture(f.MediaType) && takesPictures && len(f.Data) <= maxInlinePicture:
			p.Images = append(p.Images, Image{MediaType: f.MediaType, Data: f.Data})
		case len(f.Data) > 0 && takesFiles && taker.TakesFile(f.MediaType):
			p.Files = append(p.Files, f)
		default:
			referred = append(referred, f.Path)
		}
	}
	return referred
}
