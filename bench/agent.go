package main

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/pi"
)

// A prompt to the fake agent is one of these words and a number.
const (
	orderDeltas = "deltas" // so many, as fast as the pipe takes them
	orderPaced  = "paced"  // so many, a millisecond apart, each with the time of its write
	orderResult = "result" // a tool result of so many bytes
	orderSum    = "sum"    // the checksum of the whole prompt
	orderStdout = "stdout" // so many bytes of thinking, on ACP
	orderStderr = "stderr" // so many bytes on stderr
)

func order(word string, n int) string { return word + " " + strconv.Itoa(n) + "\n" }

const (
	deltaWidth = 8
	stampWidth = 19
	floodWidth = 1 << 10
	pipeSize   = 64 << 10
)

// numbered returns the text of n deltas. Each holds its own number, so that the
// text shows how many messages were read, however they were merged.
func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%0*d ", deltaWidth-1, i)
	}
	return text.String()
}

// listing returns n bytes that look like source code, escapes included.
func listing(n int) string {
	var text strings.Builder
	for i := 0; text.Len() < n; i++ {
		fmt.Fprintf(&text, "%8d\tif err := check(\"the value of a field\", v); err != nil {\n", i)
	}
	return text.String()[:n]
}

func checksum(text string) string { return fmt.Sprint(len(text), crc32.ChecksumIEEE([]byte(text))) }

// fake returns what starts this program as the fake agent.
func (b *bench) fake(protocol string) agentrunner.Options {
	opts := fake.Options(map[string]agentrunner.Provider{
		fake.Claude: claude.Provider{}, fake.Codex: codex.Provider{}, fake.Pi: pi.Provider{},
		// The fake says nothing after its reply, so a turn need not wait for silence.
		fake.ACP: acp.Provider{Gated: true, Dialect: func(*agentrunner.Host) (acp.Dialect, error) { return acp.Dialect{Orderly: true}, nil }},
	}[protocol], b.script)
	opts.Dir = b.scratch
	return opts
}

// obey is the fake agent. It keeps what it has prepared for an order, so that
// from the second time on it costs little more than its writes.
func obey(script string, a *fake.Agent) {
	switch role, args, _ := strings.Cut(script, " "); role {
	case scriptHost:
		playHost(a, args)
		return
	case scriptDaemon:
		startDaemon()
	}
	prepared := map[string]string{}
	for {
		t := a.Receive()
		// Like Claude Code, it reports the lifecycle only of a prompt that has an id.
		tracked := t.Fill("$ID") != ""
		if tracked {
			t.Accept()
			t.Begin()
		}
		head, _, _ := strings.Cut(t.Text, "\n")
		word, count, _ := strings.Cut(head, " ")
		n, _ := strconv.Atoi(count)
		out := bufio.NewWriterSize(os.Stdout, pipeSize)
		switch word {
		case orderDeltas:
			if prepared[head] == "" {
				prepared[head] = numbered(n)
			}
			write := around(out, t.Delta(`"@@"`))
			for text := prepared[head]; text != ""; text = text[deltaWidth:] {
				write(text[:deltaWidth])
			}
		case orderPaced:
			write, began := around(out, t.Delta(`"@@"`)), time.Now()
			for i := range n {
				time.Sleep(time.Until(began.Add(time.Duration(i+1) * time.Millisecond)))
				write(fmt.Sprintf("%0*d", stampWidth, time.Now().UnixNano()))
				out.Flush()
			}
		case orderResult:
			if prepared[head] == "" {
				quoted := fake.Quote(listing(n))
				prepared[head] = quoted[1 : len(quoted)-1]
			}
			t.StartTool("tool", "cat main.go")
			around(out, t.ToolResult("tool", "@@"))(prepared[head])
		case orderSum:
			t.Say(checksum(t.Text))
		case orderStdout:
			write := around(out, fake.Update(fake.SessionID, `"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"@@"}`))
			for i := 0; i < n; i += floodWidth {
				write(floodLine[:floodWidth])
			}
		case orderStderr:
			out.Reset(os.Stderr)
			for i := 0; i < n; i += floodWidth {
				_, _ = out.WriteString(floodLine[1:])
			}
		}
		out.Flush()
		if tracked {
			t.Done()
		} else {
			result, _, _ := strings.Cut(fake.ClaudeResult(`"subtype":"success","is_error":false`), "\n")
			t.End(result)
		}
	}
}

var floodLine = strings.Repeat("x", floodWidth) + "\n"

// around returns a function that writes line with some text in place of its "@@".
func around(out *bufio.Writer, line string) func(text string) {
	before, after, _ := strings.Cut(line+"\n", "@@")
	return func(text string) {
		for _, part := range [...]string{before, text, after} {
			_, _ = out.WriteString(part) // the host misses what a failure loses
		}
	}
}
