package realcli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	at "github.com/agentrunner/agentrunner/agenttest"
)

// The prompts that a far side's model has a script for.
const (
	farApproval = "turn-approval"
	farHostTool = "turn-host-tool"
	farLong     = "turn-long"
	farAnswer   = "turn-answer"
)

// A farReport is how things stand on a far side.
type farReport struct {
	Root, Dir string   // the folder that holds all, and the project in it
	Env       []string // points the agent at the model
	Files     []string // in the project
	Processes []string // that have to do with Root
	// Prompts and Results are those of the last request to the model.
	Prompts, Results string
}

// runFarModel runs on a far side, which the test can reach only through pipes. It
// sets an agent up with a scripted model, and answers each byte of input with a report.
func runFarModel(id string) error {
	root, err := os.MkdirTemp("", "far")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	model := at.NewModel()
	defer model.Close()
	model.On(farApproval, at.Shell("touch allowed.txt"), at.Shell("touch denied.txt"), at.Say("All done."))
	model.On(farHostTool, at.CallMCP("shop", "price", `{"item":"tea"}`), at.Say("All done."))
	model.On(farLong, at.Shell("(setsid sleep 601 >/dev/null 2>&1 &); sleep 600"))
	model.On(farAnswer, slices.Repeat([]at.Step{at.Say("All done.")}, 3)...)
	home, err := at.NewHome(filepath.Join(root, "home"), id, model)
	if err != nil {
		return err
	}
	dir := filepath.Join(root, "project")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}

	for {
		if _, err := os.Stdin.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		report := farReport{Root: root, Dir: dir, Env: home.Env}
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			report.Files = append(report.Files, file.Name())
		}
		for _, p := range (&fixture{root: root}).processes() {
			report.Processes = append(report.Processes, p.command)
		}
		if requests := model.Requests(); len(requests) > 0 {
			last := requests[len(requests)-1]
			report.Prompts, report.Results = last.Text(at.RoleUser), last.Text(at.RoleTool)
		}
		if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
			return err
		}
	}
}
