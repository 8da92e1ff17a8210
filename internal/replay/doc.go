// Package replay plays recordings of the real agent CLIs to the real adapters,
// so that a plain "go test" covers what those CLIs say. It has only tests.
//
// A recording is testdata/PROVIDER/NAME.jsonl, with a line for each message:
// {"dir":"in","msg":{...}} from the agent and {"dir":"out","msg":{...}} to it.
// When an adapter sends something new, or a pin changes, record again:
//
//	scripts/real-cli record [PROVIDER]
package replay
