//go:build unix

package cordon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/batch"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// Job is one command of a [Batch].
type Job = batch.Job

// ReadJobs reads JSON Lines, one job a line. Its error names every bad line, in a file called source.
func ReadJobs(file io.Reader, source string) ([]Job, error) { return batch.Read(file, source) }

// Batch runs jobs, each in a sandbox of its own that stages its changes.
type Batch struct {
	Jobs []Job
	// Dir and Options are every job's, as for a [Cmd]. Name, Keep and Stage are ignored.
	Dir     string
	Options Options
	// Parallel bounds the jobs that run at once. The default is the number of cores.
	Parallel int
	// Output is the folder for NAME.out and NAME.err. The default is a new temporary one.
	Output string

	// These, if set, are called one at a time.
	Started  func(Job)
	Finished func(JobResult)
	Warn     func(job, message string)
}

// JobResult is how a job ended.
type JobResult struct {
	Name string `json:"name"`
	// Status is "ok", "failed" if the command did, "error" if Cordon did, or "cancelled".
	Status   string  `json:"status"`
	ExitCode int     `json:"exit_code"`
	Error    string  `json:"error,omitempty"`
	Limit    string  `json:"limit,omitempty"`
	Seconds  float64 `json:"seconds"`
	// Changes counts what is staged under Name. With none, the sandbox is removed.
	Changes int `json:"changes"`
	// Stdout and Stderr are files, unless the job never started.
	Stdout  string   `json:"stdout,omitempty"`
	Stderr  string   `json:"stderr,omitempty"`
	Denials []Denial `json:"denials"`
}

// Run returns a result for each job, in their order, when all have ended. The
// end of ctx ends them all. After an error no job has started.
func (b *Batch) Run(ctx context.Context) ([]JobResult, error) {
	jobs, err := b.check()
	if err != nil {
		return nil, err
	}
	output, err := b.openOutput()
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("there is nowhere for the jobs' output: %w", err), "name a folder that you can write with --output")
	}
	defer output.Close()
	run := batchRun{Batch: b, output: output}
	results, slots := make([]JobResult, len(jobs)), make(chan struct{}, cmp.Or(b.Parallel, runtime.NumCPU()))
	var running sync.WaitGroup
	for i, job := range jobs {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			if results[i] = run.job(ctx, job); b.Finished != nil {
				run.inTurn(func() { b.Finished(results[i]) })
			}
		})
	}
	running.Wait()
	return results, nil
}

// check finds what would fail every job, or one of them late. It returns the jobs with their names.
func (b *Batch) check() ([]Job, error) {
	if b.Parallel < 0 {
		return nil, hint.Wrap(fmt.Errorf("%d jobs cannot run at once", b.Parallel), "give --parallel a number above zero")
	}
	r, err := newRequest(b.options(Job{}), b.Dir)
	if err != nil {
		return nil, err
	}
	r.mode.Stage = r.host.StateDir()
	if _, err := r.plan(); err != nil {
		return nil, err
	}
	if rehearser, rehearses := r.tiers[0].(backend.Rehearser); rehearses && worksOnCopies(r.settings) {
		if _, err := rehearser.Rehearse(); err != nil {
			return nil, err
		}
	}
	jobs, names := slices.Clone(b.Jobs), batch.Names{}
	var taken []error
	for i := range jobs {
		if err := names.Admit(&jobs[i], i); err != nil {
			return nil, fmt.Errorf("job %d: %w", i+1, err)
		}
		// One whose changes have been applied only stands in the way.
		if left, err := removeIfSpent(jobs[i].Name, false); left || err != nil {
			taken = append(taken, fmt.Errorf("%w named %q", ErrExists, jobs[i].Name))
		}
	}
	if taken != nil {
		return nil, hint.Wrap(errors.Join(taken...), "apply, discard or remove each, or give the jobs other names")
	}
	return jobs, nil
}

func (b *Batch) options(job Job) Options {
	o := b.Options
	o.Name, o.Keep, o.Stage = job.Name, false, true
	o.Env, o.Timeout = slices.Concat(o.Env, job.Env), cmp.Or(job.Timeout, o.Timeout)
	return o
}

func (b *Batch) openOutput() (*os.Root, error) {
	dir, err := startingDir(b.Dir)
	folder := paths.Absolute(b.Output, dir, os.Getenv("HOME"))
	if b.Output == "" {
		folder, err = os.MkdirTemp("", "cordon-batch-")
	} else if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(folder)
}

type batchRun struct {
	*Batch
	output *os.Root
	mu     sync.Mutex
}

func (b *batchRun) inTurn(call func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	call()
}

func (b *batchRun) job(ctx context.Context, job Job) JobResult {
	result, began := JobResult{Name: job.Name, Denials: []Denial{}}, time.Now()
	err := ctx.Err()
	if err == nil {
		err = b.execute(ctx, job, &result)
	}
	result.ExitCode, result.Seconds = ExitCode(err), float64(time.Since(began).Milliseconds())/1000
	switch _, exited := errors.AsType[*ExitError](err); {
	case err == nil:
		result.Status = "ok"
	case exited:
		result.Status = "failed"
	case ctx.Err() != nil:
		result.Status = "cancelled"
	case result.ExitCode != ExitFailed:
		result.Status, result.Error = "failed", err.Error()
	default:
		result.Status, result.Error = "error", err.Error()
	}
	return result
}

func (b *batchRun) execute(ctx context.Context, job Job, result *JobResult) error {
	if b.Started != nil {
		b.inTurn(func() { b.Started(job) })
	}
	stdout, err := b.create(job.Name + ".out")
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := b.create(job.Name + ".err")
	if err != nil {
		return err
	}
	defer stderr.Close()
	cmd := &Cmd{ctx: ctx, Args: job.Args, Dir: b.Dir, Options: b.options(job), Stdout: stdout, Stderr: stderr}
	if b.Warn != nil {
		cmd.Warn = func(message string) { b.inTurn(func() { b.Warn(job.Name, message) }) }
	}
	err = cmd.Run()
	report := cmd.Report()
	result.Stdout, result.Stderr, result.Limit, result.Denials = filepath.Clean(stdout.Name()), filepath.Clean(stderr.Name()), report.Limit, report.Denials
	if errors.Is(err, ErrExists) {
		return err
	}
	var countErr error
	result.Changes, countErr = countOrRemove(job.Name)
	return cmp.Or(err, countErr)
}

// create never writes through a link that an earlier sandbox may have left.
func (b *batchRun) create(name string) (*os.File, error) {
	_ = b.output.Remove(name)
	return b.output.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
}

func countOrRemove(name string) (int, error) {
	if left, err := removeIfSpent(name, false); !left || err != nil {
		return 0, err
	}
	s, err := OpenSandbox(name)
	if err != nil {
		return 0, err
	}
	changes, err := s.Changes()
	return len(changes), err
}
