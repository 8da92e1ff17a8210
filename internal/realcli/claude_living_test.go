package realcli

import (
	"regexp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func claudeLivingScenarios() []scenario { return nil }

func claudeInBackground(command string) at.Step {
	return claudeCall("Bash", map[string]any{"command": command, "run_in_background": true})
}

// claudeHandIn needs a turn of its own, to learn where the conversation's plan is drafted.
func claudeHandIn(f *fixture, plan string) []at.Step {
	t := f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, at.Say("A plan in words.")).completed("A plan in words.")
	file := regexp.MustCompile(`/[^\s"]*/\.claude/plans/[\w-]+\.md`).FindString(string(t.request().Body))
	if file == "" {
		f.Fatal("the model was not told where to write its plan")
	}
	return []at.Step{at.WriteFile(file, plan), at.Say("Here it is."), at.CallTool("ExitPlanMode", `{}`), at.Shell("touch sown.txt")}
}
