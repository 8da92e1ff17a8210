package agentrunner_test

import (
	"context"
	"io"
	"slices"
	"testing"

	ar "github.com/agentrunner/agentrunner"
)

// tunable is an agent with three models, which refuses an effort that a model lacks.
type tunable struct {
	agentFunc
	settings *[]string
}

func (tunable) Capabilities() ar.Capabilities {
	return ar.Capabilities{ListModels: true, SetModel: true, Effort: true}
}

func (a tunable) Launch(*ar.Host) (ar.Launch, error) {
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return a, nil }}, nil
}

func (tunable) Models(context.Context) ([]ar.Model, error) {
	return []ar.Model{{ID: "large", Efforts: []string{"low", "high"}}, {ID: "medium", Efforts: []string{"low"}}, {ID: "small"}}, nil
}

func (a tunable) Configure(ctx context.Context, model, effort string) error {
	models, _ := a.Models(ctx)
	if !slices.ContainsFunc(models, func(m ar.Model) bool { return m.ID == model && (effort == "" || slices.Contains(m.Efforts, effort)) }) {
		return ar.Errorf(ar.ErrInvalidOptions, "%s has no effort %s", model, effort)
	}
	*a.settings = append(*a.settings, model+":"+effort)
	return nil
}

func TestEffortStaysUnlessTheModelTakesNone(t *testing.T) {
	var settings []string
	r := newRunner(t, ar.Options{Provider: tunable{settings: &settings}, Model: "small", Effort: "high"})
	if err := r.SetModel(t.Context(), "large"); err != nil {
		t.Error(err)
	}
	wantKind(t, r.SetModel(t.Context(), "medium"), ar.ErrInvalidOptions, "medium has no effort high")
	if err := r.SetModel(t.Context(), "small"); err != nil {
		t.Error(err)
	}
	wantKind(t, r.SetEffort(t.Context(), "low"), ar.ErrInvalidOptions, "small has no effort low")
	if !slices.Equal(settings, []string{"large:high", "small:"}) {
		t.Errorf("got %q", settings)
	}
}
