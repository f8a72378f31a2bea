//go:build unix

package supervisor

import (
	"errors"
	"os"

	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// A backend.FileServer cannot tell whose request it serves, so what holds for
// one command there holds for all.

// blockedFile puts a refusal to the newest command that is running.
func (s *Sandbox) blockedFile(blocked wire.Blocked) wire.Reply {
	s.mu.Lock()
	var newest *Process
	for _, p := range s.processes {
		if p.begun && (newest == nil || p.id > newest.id) {
			newest = p
		}
	}
	s.mu.Unlock()
	if blocked.Process = "a program"; newest == nil {
		return s.answer(wire.Call{Blocked: &blocked})
	}
	blocked.Exec = newest.id
	reply := newest.command.Blocked(blocked)
	if len(reply.Grants) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		newest.granted = true
		reply.ThisCallOnly = reply.ThisCallOnly || s.processes[newest.id] == nil
	}
	return reply
}

// begin comes just before a command is sent to the guest.
func (s *Sandbox) begin(p *Process, exec *wire.Exec) {
	server, serves := s.guest.(backend.FileServer)
	if !serves {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.begun, p.readOnly = true, exec.ReadOnly; p.readOnly {
		server.SetReadOnlyWorkspace(true)
	}
	server.BeforeCommand()
}

func (s *Sandbox) forget(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.processes, p.id)
	server, serves := s.guest.(backend.FileServer)
	if serves && p.granted {
		server.EndGrants()
	}
	if serves && p.readOnly {
		still := false
		for _, other := range s.processes {
			still = still || other.readOnly
		}
		server.SetReadOnlyWorkspace(still)
	}
}

// Save writes the memory of a sandbox that is paused. See backend.Saver.
func (s *Sandbox) Save(file *os.File) (finish func(carryOn bool), err error) {
	if saver, saves := s.guest.(backend.Saver); saves {
		return saver.Save(file)
	}
	return nil, errors.New("this sandbox's memory cannot be saved")
}
