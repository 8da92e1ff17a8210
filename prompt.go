package agentrunner

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// Prompt is what a provider sends to its agent. Hosts pass a string and
// [PromptOption] values instead.
//
// For adapters.
type Prompt struct {
	Text   string // empty only if there are Images
	Images []Image
	// Command lets the agent interpret a leading "/" or an "@path" in Text.
	// When it is false, Text must reach the model as it is.
	Command bool
}

// Image is a PNG, JPEG, GIF or WebP picture.
//
// For adapters.
type Image struct {
	// MediaType, such as "image/png", is taken from Data.
	MediaType string
	Data      []byte
}

// A PromptOption adds to one turn's prompt.
type PromptOption func(*Prompt)

// WithImage attaches the contents of a PNG, JPEG, GIF or WebP file. With a
// picture, the prompt's text may be empty.
func WithImage(data []byte) PromptOption {
	return func(p *Prompt) {
		p.Images = append(p.Images, Image{MediaType: http.DetectContentType(data), Data: data})
	}
}

// AsCommand sends the prompt as one of the agent's own commands, such as
// "/compact". Without it a prompt is only text. A command is the host's own
// act: some change files without asking, whatever the [Access], and its answer
// is not held to [Options.OutputSchema].
func AsCommand() PromptOption {
	return func(p *Prompt) { p.Command = true }
}

// newPrompt builds a prompt and checks it against what the agent can take.
func (r *Runner) newPrompt(text string, opts []PromptOption) (Prompt, error) {
	p := Prompt{Text: text}
	for _, opt := range opts {
		opt(&p)
	}
	onlyPictures := strings.TrimSpace(text) == "" && len(p.Images) > 0 && !p.Command
	if onlyPictures {
		p.Text = ""
	} else if err := checkText("prompt", text); err != nil {
		return p, err
	}
	for i, image := range p.Images {
		if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType) {
			return p, Errorf(ErrInvalidOptions, "image %d is %s, not PNG, JPEG, GIF or WebP", i+1, image.MediaType)
		}
	}
	can := r.Capabilities()
	return p, require(r.conversation.info.ID,
		need{len(p.Images) > 0, can.Images, "images"},
		need{p.Command, can.Commands, "commands"})
}

func checkText(what, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return Errorf(ErrInvalidOptions, "the %s is empty", what)
	case !utf8.ValidString(text):
		return Errorf(ErrInvalidOptions, "the %s is not valid UTF-8", what)
	}
	return nil
}
