//go:build unix

package qemu

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/display"
)

// monitor speaks QMP, one command at a time.
type monitor struct {
	line    *net.UnixConn
	replies *bufio.Scanner
}

// result holds the parts of any command's result that are used.
type result struct {
	Status  string `json:"status"`
	Failure string `json:"error-desc"`
}

const monitorPatience = 30 * time.Second

// run sends a command, with a descriptor if there are rights. arguments is a JSON object.
func (m *monitor) run(command, arguments string, rights []byte) (result, error) {
	if m.replies == nil {
		m.replies = bufio.NewScanner(m.line)
		if _, err := m.run("qmp_capabilities", "{}", nil); err != nil {
			return result{}, err
		}
	}
	_ = m.line.SetDeadline(time.Now().Add(monitorPatience))
	request := []byte(`{"execute":"` + command + `","arguments":` + arguments + "}\n")
	if _, _, err := m.line.WriteMsgUnix(request, rights, nil); err != nil {
		return result{}, err
	}
	for m.replies.Scan() {
		var reply struct {
			Return *result
			Error  *struct{ Desc string }
		}
		switch err := json.Unmarshal(m.replies.Bytes(), &reply); {
		case err != nil:
			return result{}, err
		case reply.Error != nil:
			return result{}, fmt.Errorf("QEMU refused %s: %s", command, display.Clean(reply.Error.Desc))
		case reply.Return != nil:
			return *reply.Return, nil
		}
	}
	return result{}, cmp.Or(m.replies.Err(), errors.New("QEMU has ended"))
}

// Save stops the machine and writes its state from where file stands. It stays stopped until Continue.
func (p *Process) Save(file *os.File) error {
	for _, step := range []struct {
		command, arguments string
		rights             []byte
	}{
		{"stop", "{}", nil},
		{"migrate-set-parameters", `{"max-bandwidth":1099511627776}`, nil},
		{"getfd", `{"fdname":"state"}`, unix.UnixRights(int(file.Fd()))},
		{"migrate", `{"uri":"fd:state"}`, nil},
	} {
		if _, err := p.monitor.run(step.command, step.arguments, step.rights); err != nil {
			return err
		}
	}
	const patience = 10 * time.Minute
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		switch progress, err := p.monitor.run("query-migrate", "{}", nil); {
		case err != nil:
			return err
		case progress.Status == "completed":
			return file.Sync()
		case progress.Status == "failed", progress.Status == "cancelled":
			return errors.New("QEMU could not save the machine: " + display.Clean(progress.Failure))
		}
	}
	return fmt.Errorf("QEMU did not save the machine within %v", patience)
}

// Continue lets a machine run again after Save, whether or not that succeeded.
func (p *Process) Continue() (err error) {
	// QEMU refuses for a moment after it has called a migration complete.
	for range 100 {
		if _, err = p.monitor.run("cont", "{}", nil); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
