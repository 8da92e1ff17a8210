// Command bench measures agentrunner beside other clients, and prints a table
// of the ratios. Start it with scripts/bench, which isolates the real CLIs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
)

// A group measures some rows of the table.
type group struct {
	name    string
	measure func(*bench, context.Context) error
	realCLI bool
}

var groups = []group{
	{"deltas", (*bench).deltas, false},
	{"result", (*bench).largeResult, false},
	{"latency", (*bench).latency, false},
	{"launch", (*bench).launch, true},
	{"warm", (*bench).warmTurn, true},
	{"pool", (*bench).warmPool, true},
	{"sharing", (*bench).sharedMemory, true},
	{"resume", (*bench).resume, true},
	{"remote-deltas", (*bench).remoteDeltas, false},
	{"remote-warm", (*bench).remoteWarmTurn, true},
	{"detect", (*bench).detect, true},
	{"idle", (*bench).idleRunners, false},
	{"growth", (*bench).growth, false},
	{"flood", (*bench).flood, false},
	{"transcript", (*bench).transcript, false},
	{"cleanup", (*bench).cleanup, false},
}

// sizes say how much is measured. Where a row compares two sizes, this is the
// smaller, and the other is ten times as large.
type sizes struct {
	rounds int           // the fewest rounds of a comparison
	budget time.Duration // for which further rounds are added

	deltas, resultBytes, pacedDeltas, runners int
	promptBytes, growthBytes, growthDeltas    int
	floodBytes, toolEvents                    int
	closedAgents, bystanders                  int
	storedConversations                       int
}

var fullSizes = sizes{
	rounds: 5, budget: time.Second,
	deltas: 50_000, resultBytes: 8 << 20, pacedDeltas: 1000, runners: 50,
	promptBytes: 1e6, growthBytes: 5e6, growthDeltas: 20_000,
	floodBytes: 64 << 20, toolEvents: 20_000,
	closedAgents: 10, bystanders: 2000,
	storedConversations: 200,
}

// A bench is one run.
type bench struct {
	sizes
	only     []string // providers and protocols; empty means all
	script   string   // of the fake agent; tests make it misbehave
	scratch  string
	progress io.Writer
	rows     []row
}

// A row is a line of the table. It has no target if it only reports a ratio.
type row struct {
	what, measured, against, ratio, target string
	reached                                bool
}

// timeRow compares two times. A limit of zero is no target.
func timeRow(what string, took time.Duration, against string, other time.Duration, limit float64) row {
	r := row{what: what, measured: duration(took), against: against + ": " + duration(other), ratio: times(ratio(took, other))}
	if limit > 0 {
		r.target, r.reached = fmt.Sprintf("≤ %.3g×", limit), ratio(took, other) <= limit
	}
	return r
}

func (r row) String() string {
	verdict := "NO"
	if r.target == "" {
		verdict = ""
	} else if r.reached {
		verdict = "yes"
	}
	return "| " + strings.Join([]string{r.what, r.measured, r.against, r.ratio, r.target, verdict}, "\t| ") + "\t|"
}

func (b *bench) add(r row) {
	b.rows = append(b.rows, r)
	fmt.Fprintln(b.progress, strings.ReplaceAll(r.String(), "\t", " "))
}

func (b *bench) wants(id string) bool { return len(b.only) == 0 || slices.Contains(b.only, id) }

func (b *bench) protocols() []string {
	return slices.DeleteFunc(fake.Protocols(), func(p string) bool { return !b.wants(p) })
}

// print writes the table in Markdown, and returns how many rows miss their target.
func (b *bench) print(w io.Writer) (missed int) {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| what\t| measured\t| against\t| ratio\t| target\t| reached\t|")
	fmt.Fprintln(table, strings.Repeat("| ---\t", 6)+"|")
	for _, r := range b.rows {
		fmt.Fprintln(table, r)
		if r.target != "" && !r.reached {
			missed++
		}
	}
	table.Flush()
	return missed
}

func main() {
	fake.Main(obey)
	serveIfFarSide()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var names, ids []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	for _, p := range scriptable() {
		ids = append(ids, p.Info().ID)
	}
	b := &bench{sizes: fullSizes, progress: os.Stderr}
	listFlag(&names, "rows", "the rows to measure", names)
	listFlag(&b.only, "providers", "the real CLIs, and the fake agent's protocols", append(ids, fake.ACP))
	flag.IntVar(&b.rounds, "rounds", b.rounds, "the fewest rounds of each comparison")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	if flag.Parse(); flag.NArg() > 0 || b.rounds < 1 {
		return errors.New("it takes only flags, and at least one round: see -help")
	}

	var err error
	if b.scratch, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	began := time.Now()
	err = b.measure(context.Background(), names)
	missed := b.print(os.Stdout)
	fmt.Printf("\n%s, %s/%s, %d cores, %v\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), time.Since(began).Round(time.Second))
	if missed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d rows miss their target", missed, len(b.rows)))
	}
	return err
}

// listFlag defines a flag that takes some of the known words, with commas between.
func listFlag(list *[]string, name, usage string, known []string) {
	choices := strings.Join(known, ",")
	flag.Func(name, usage+": a `list` out of "+choices, func(value string) error {
		*list = strings.Split(value, ",")
		for _, word := range *list {
			if !slices.Contains(known, word) {
				return fmt.Errorf("%q is not one of %s", word, choices)
			}
		}
		return nil
	})
}

// measure runs the named groups. One that fails does not stop the others.
func (b *bench) measure(ctx context.Context, names []string) error {
	var failures []error
	for _, g := range groups {
		if !slices.Contains(names, g.name) {
			continue
		}
		err := errors.New("it starts real CLIs, and so runs only under scripts/bench")
		if !g.realCLI || os.Getenv("AGENTRUNNER_REAL_CLI") != "" {
			ctx, cancel := context.WithTimeout(ctx, time.Duration(b.rounds)*4*time.Minute)
			err = g.measure(b, ctx)
			cancel()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", g.name, err))
		}
	}
	return errors.Join(failures...)
}
