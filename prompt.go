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
	Text   string // empty only if there are Images or Files
	Images []Image
	// Files are those that a [FileTaker] has said it takes.
	Files []File
	// Plan means that the turn is to make a plan, and that this is to be its last
	// message. The level is read-only meanwhile. Unless [Session.NativePlan] is set,
	// Text already says so.
	Plan bool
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

// AsPlan asks for a plan in place of the work, and the turn's output is that plan.
// The turn runs under [AccessReadOnly], whatever the runner's level. So does all
// that the agent does by itself until the next prompt. As at any lower level,
// commands in the background may be ended: see [Runner.SetAccess].
func AsPlan() PromptOption {
	return func(p *Prompt) { p.Plan = true }
}

// newPrompt builds a prompt and checks it against what the agent can take.
func (r *Runner) newPrompt(text string, opts []PromptOption) (Prompt, error) {
	p := Prompt{Text: text}
	for _, opt := range opts {
		opt(&p)
	}
	onlyAttachments := strings.TrimSpace(text) == "" && len(p.Images)+len(p.Files) > 0 && !p.Command
	if onlyAttachments {
		p.Text = ""
	} else if err := checkText("prompt", text); err != nil {
		return p, err
	}
	if p.Command && p.Plan {
		return p, Errorf(ErrInvalidOptions, "a command cannot run as a plan, since some change files without asking")
	}
	for i, image := range p.Images {
		if !isPicture(image.MediaType) {
			return p, Errorf(ErrInvalidOptions, "image %d is %s, not PNG, JPEG, GIF or WebP", i+1, image.MediaType)
		}
	}
	for i := range p.Files {
		if err := p.Files[i].load(); err != nil {
			return p, err
		}
	}
	return p, r.Capabilities().checkPrompt(r.conversation.info.ID, p)
}

func isPicture(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}

func (c Capabilities) checkPrompt(provider string, p Prompt) error {
	return require(provider, need{len(p.Images) > 0, c.Images, "images"}, need{p.Command, c.Commands, "commands"})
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
