// Package realcli holds one table of scenarios that runs on every real agent
// CLI, through the public API and against the scripted model. It has only tests.
//
//	scripts/real-cli test -run TestTable/claude/turns ./internal/realcli
//
// A subtest's name is provider/scenario/check. The checks of a scenario share a
// process, since starting one is what costs, but each also runs alone. With
// AGENTRUNNER_TEST_WIRE=1 a failed check logs the protocol too.
//
// Beside the table, other programs drive "agentrunner serve" in TestServeToAcpx and
// TestServeToTheSDK, and TestCarriers reaches it over ssh and in a container.
package realcli
