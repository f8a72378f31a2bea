//go:build unix

package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxJobs bounds the background jobs that are remembered, running or not.
const maxJobs = 32

// jobs holds the background jobs, oldest first.
type jobs struct {
	mu     sync.Mutex
	lastID int
	all    []*job
}

func (js *jobs) add(j *job) error {
	js.mu.Lock()
	defer js.mu.Unlock()
	if len(js.all) == maxJobs {
		oldest := slices.IndexFunc(js.all, func(j *job) bool { return !j.running() })
		if oldest < 0 {
			return fmt.Errorf("%d background jobs are running; end one first", maxJobs)
		}
		js.all = slices.Delete(js.all, oldest, oldest+1)
	}
	js.lastID++
	j.id, js.all = js.lastID, append(js.all, j)
	return nil
}

func (js *jobs) list() []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Clone(js.all)
}

func (js *jobs) find(id int) (*job, error) {
	running := []int{}
	for _, j := range js.list() {
		if j.id == id {
			return j, nil
		}
		if j.running() {
			running = append(running, j.id)
		}
	}
	return nil, fmt.Errorf("there is no background job %d; those running are %v", id, running)
}

// wait is for jobs that are already being ended.
func (js *jobs) wait() {
	for _, j := range js.list() {
		<-j.done
	}
}

type readJobArgs struct {
	JobID       int `json:"job_id" jsonschema:"as run_shell_command returned it"`
	WaitSeconds int `json:"wait_seconds,omitempty" jsonschema:"first wait up to this long for the job to end"`
}

func (s *server) readJob(ctx context.Context, _ *mcp.ServerSession, args readJobArgs) (shellResult, error) {
	j, err := s.jobs.find(args.JobID)
	if err != nil {
		return shellResult{}, err
	}
	j.await(ctx, seconds(args.WaitSeconds))
	if ctx.Err() != nil {
		// Nobody would read this result, so the output waits for the next.
		return shellResult{}, ctx.Err()
	}
	return j.result(), nil
}

type endJobArgs struct {
	JobID int `json:"job_id" jsonschema:"as run_shell_command returned it"`
}

func (s *server) endJob(_ context.Context, _ *mcp.ServerSession, args endJobArgs) (shellResult, error) {
	j, err := s.jobs.find(args.JobID)
	if err != nil {
		return shellResult{}, err
	}
	j.end()
	<-j.done
	return j.result(), nil
}
