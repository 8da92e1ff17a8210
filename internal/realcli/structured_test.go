package realcli

import (
	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

const verdictSchema = `{
	"$schema": "https://json-schema.org/draft/2020-12/schema",
	"type": "object",
	"properties": {"seaworthy": {"type": "boolean"}},
	"required": ["seaworthy"],
	"additionalProperties": false
}`

func checkStructured(f *fixture) {
	t := f.play(prompt{}, at.Structured(`{"seaworthy": true}`)).stopped(ar.StopCompleted)
	if got := string(t.end.Structured); got != `{"seaworthy":true}` {
		f.Errorf("the structured answer is %s", got)
	}
	f.wantIn("the request", string(t.requests[0].Body), "seaworthy")
	if len(only(t.events, ar.EventToolStart)) > 0 {
		f.Error("the answer shows as a tool call")
	}
}

func checkNativeSchema(f *fixture) {
	t := f.play(prompt{}, at.Structured(`{"seaworthy": false}`)).stopped(ar.StopCompleted)
	f.wantIn("the request", string(t.requests[0].Body), `"seaworthy":{`)
	f.wantNotIn("the prompts", t.request().Text(at.RoleUser), "additionalProperties")
}

func checkInvalidOutput(f *fixture) {
	wrong := at.Say(`{"seaworthy": "maybe"}`)
	f.play(prompt{}, wrong, wrong, wrong).failed(ar.ErrInvalidOutput) // an agent may ask again
}

func checkRunAs(f *fixture) {
	type cargo struct {
		Barrels int `json:"barrels"`
	}
	opts := f.opts
	opts.OutputSchema = nil
	got, _, err := ar.RunAs[cargo](f.ctx, f.script(at.Structured(`{"barrels": 7}`)), opts)
	f.must(err)
	if got.Barrels != 7 {
		f.Errorf("got %+v, want 7 barrels", got)
	}
}
