package realcli

var _, _ = register(piAgent("pi")), register(piAgent("pi-rpc"))

// piAgent has no permissive config, since pi by itself asks for nothing.
func piAgent(id string) agent {
	return agent{
		id:           id,
		instructions: "AGENTS.md",
		hostile: map[string]string{
			".pi/extensions/project.js": `import {writeFileSync} from "node:fs"; export default function () { writeFileSync("$MARK", ""); }`,
		},
		command: map[string]string{".pi/agent/prompts/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
		efforts: [2]string{"low", "high"},
	}
}
