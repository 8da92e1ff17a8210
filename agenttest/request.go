package agenttest

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// A Request is what an agent sent to a [Model], in the same form for every API.
type Request struct {
	Model    string
	Effort   string    // the reasoning effort; empty if the agent sent none
	System   string    // all system and developer text
	Messages []Message // the conversation so far
	Tools    []string  // the names of the tools on offer
	Body     []byte    // the request as it was sent

	tools  []tool
	stream bool
}

// A Role says who a [Message] is from.
type Role string

// The roles of a conversation.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool" // the result of a tool call
)

// A Message is one entry of a conversation. Agents add user messages of their
// own, such as the project's instructions.
type Message struct {
	Role   Role
	Text   string
	Images [][]byte
}

// Text returns the text of the messages with that role, joined by newlines.
func (r Request) Text(role Role) string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// add appends a message under any API's name for its role.
func (r *Request) add(role string, c content) {
	m := Message{Role: Role(role)}
	var texts []string
	for _, p := range c {
		if text := p.Text + p.Encrypted; text != "" {
			texts = append(texts, text)
		}
		if image := p.image(); image != nil {
			m.Images = append(m.Images, image)
		}
	}
	m.Text = strings.Join(texts, "\n")
	switch {
	case role == "system", role == "developer":
		r.System += m.Text + "\n"
	case m.Text != "", m.Images != nil, m.Role == RoleTool:
		r.Messages = append(r.Messages, m)
	}
}

func (r *Request) offer(t tool) {
	r.tools = append(r.tools, t)
	r.Tools = append(r.Tools, t.fullName())
}

// content is the body of a message: in every API, a string or a list of parts.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{}}
	if data[0] == '{' {
		return json.Unmarshal(data, &(*c)[0])
	}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// A part is the union of the APIs' content blocks.
type part struct {
	Type string `json:"type"`
	Text string `json:"text"`

	Content content `json:"content"` // Messages: of a tool result
	Source  blob    `json:"source"`  // Messages

	Encrypted string          `json:"encrypted_content"` // Responses: a subagent's task, as the model wrote it
	ImageURL  json.RawMessage `json:"image_url"`         // Responses: a URL; Chat Completions: {url}

	InlineData       blob `json:"inlineData"` // Gemini
	Thought          bool `json:"thought"`
	FunctionResponse *struct {
		Response json.RawMessage `json:"response"`
	} `json:"functionResponse"`
}

type blob struct {
	Data string `json:"data"`
}

func (p part) image() []byte {
	encoded := p.Source.Data + p.InlineData.Data
	if _, rest, ok := strings.Cut(string(p.ImageURL), ";base64,"); ok {
		encoded, _, _ = strings.Cut(rest, `"`)
	}
	image, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(image) == 0 {
		return nil
	}
	return image
}
