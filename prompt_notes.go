package agentrunner

import (
	"fmt"
	"strings"
)

// What an agent cannot be told in its protocol goes after the prompt, as a note.
// A note is one of these leads and one line. Stored conversations hold them, so
// their words must not change.
const (
	filesLead  = "These files are attached. Read them as the task needs:\n"
	planLead   = "For this turn only, you are planning:\n"
	schemaLead = "Your last message must be only a JSON value that is valid against this JSON Schema, with no other text:\n"

	planNote = "Read what you need, and change nothing. Your last message must be the whole plan, as steps to carry out later."
)

// promptFor returns p as the agent on conn must get it.
func (c *conversation) promptFor(conn *connection, p Prompt) Prompt {
	if c.info.Remote { // the far side does this
		return p
	}
	if referred := conn.placeFiles(&p); len(referred) > 0 {
		c.permissions.allowReads(referred)
		p.addNote(filesLead, strings.Trim(fmt.Sprintf("%q", referred), "[]"))
	}
	if p.Plan && !conn.session.NativePlan {
		p.addNote(planLead, planNote)
	}
	if schema := c.schemaFor(p); schema != nil && !conn.session.NativeSchema {
		p.addNote(schemaLead, string(schema.source))
	}
	return p
}

func (p *Prompt) addNote(lead, line string) {
	if p.Text != "" {
		p.Text += "\n\n"
	}
	p.Text += lead + line
}

// asWritten returns a stored prompt as the host gave it, without its notes.
func asWritten(prompt string) string {
	for _, lead := range []string{schemaLead, planLead, filesLead} {
		i := strings.LastIndex(prompt, lead)
		if i < 0 || strings.Contains(prompt[i+len(lead):], "\n") {
			continue
		}
		if written, found := strings.CutSuffix(prompt[:i], "\n\n"); found || written == "" {
			prompt = written
		}
	}
	return prompt
}
