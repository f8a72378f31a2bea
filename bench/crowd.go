//go:build linux

package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// crowd keeps many sandboxes at once, has all of them answer together, and weighs the heaviest.
func crowd(r *rig) (err error) {
	const size = 200
	var names []string
	defer func() {
		_, removeErr := r.time(append([]string{r.cordon, "rm"}, names...))
		err = errors.Join(err, removeErr)
	}()
	for i := range size {
		name := "crowd" + strconv.Itoa(i)
		keep := []string{r.cordon, "run", "--keep", "--name", name, "--", "sh", "-c", "echo " + name + " > /tmp/name"}
		if _, err := r.time(keep); err != nil {
			return err
		}
		names = append(names, name)
	}
	began := time.Now()
	failures := make([]error, size)
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			_, failures[i] = r.time([]string{r.cordon, "exec", name, "--", "grep", "-qx", name, "/tmp/name"})
		})
	}
	asking.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	label := fmt.Sprintf("%s: all %d answer at once", r.name, size)
	fmt.Fprintf(r.report.out, columns, label, r.user.Name, millis(time.Since(began)), "", "", "met")
	time.Sleep(settling)
	var heaviest int64
	for _, name := range names {
		resident, _, err := r.memoryOf(name)
		if err != nil {
			return err
		}
		heaviest = max(heaviest, resident)
	}
	r.memory("the heaviest", heaviest, 20)
	return nil
}
