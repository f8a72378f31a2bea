//go:build linux

package conformance

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// onlyStandInEngines leaves no real engine on PATH. Each stand-in notes its name in $OTHER/started.
// Podman's leaves a pause process once, as the real one does, and lists $OTHER/running as its containers.
func onlyStandInEngines(f *testbed.Fixture) (doctor func(args ...string) testbed.Result) {
	for _, name := range []string{"docker", "kubectl", "lxc"} {
		f.Write("$OTHER/bin/"+name, f.Expand("#!/bin/sh\necho "+name+" >> $OTHER/started; exit 1\n"))
	}
	f.Write("$OTHER/catatonit", "#!/bin/sh\nread -r line <> "+f.Other+"/fifo\n")
	f.Write("$OTHER/bin/podman", f.Expand(`#!/bin/sh
		echo podman >> $OTHER/started; pid=$OTHER/run/libpod/tmp/pause.pid
		if [ ! -e $pid ]; then
			$OTHER/catatonit < /dev/null > /dev/null 2>&1 &
			echo $! > $pid
			until /bin/grep -qx catatonit /proc/$!/comm; do :; done
		fi
		[ "$1" = ps ] && /bin/cat $OTHER/running
	`))
	f.Host(`cd "$OTHER"; chmod +x bin/* catatonit; mkdir -p run/libpod/tmp; mkfifo fifo; touch running started`)
	f.Finally(`echo 1<> "$OTHER/fifo"`)
	return func(args ...string) testbed.Result {
		argv := []string{
			"env", "PATH=" + filepath.Join(f.Other, "bin"), "XDG_RUNTIME_DIR=" + f.Other + "/run",
			// LXD's socket is found without its client.
			"LXD_DIR=" + f.Other, "INCUS_DIR=" + f.Other, testbed.Binary(), "doctor",
		}
		return f.Exec(append(argv, args...)...)
	}
}

func TestDoctorStartsOnlyChosenEngines(t *testing.T) {
	type row struct{ config, variable, flags, started string }
	testbed.On(t, []string{"namespaces"}, forRows(map[string]row{
		"none":       {},
		"the config": {config: `backend = "kube"`, started: "kubectl"},
		"a variable": {variable: "lxc", started: "lxc"},
		"flags":      {flags: "--backend docker --backend lxc", started: "docker lxc"},
		"all":        {flags: "--backend all", started: "docker kubectl lxc podman"},
	}, func(t *testing.T, f *testbed.Fixture, c row) {
		doctor := onlyStandInEngines(f)
		f.Write("$HOME/.config/cordon/config.toml", c.config)
		f.Setenv("CORDON_BACKEND", c.variable)
		r := doctor(flags(c.flags)...).WantExit(0)
		started := slices.Compact(slices.Sorted(strings.FieldsSeq(f.Read("$OTHER/started"))))
		if !slices.Equal(started, flags(c.started)) || c.started == "" &&
			!strings.Contains(r.Stdout, "bin/docker is installed") {
			t.Errorf("started %q, want %q\n%s", started, c.started, r)
		}
	}))
}

func TestDoctorEndsOnlyThePauseProcessThatItStarted(t *testing.T) {
	const alive = `grep -qs '^State:.[^Z]' /proc/$(cat "$OTHER/run/libpod/tmp/pause.pid")/status`
	testbed.On(t, []string{"namespaces"}, forRows(map[string][2]string{
		"its own":          {"", "while " + alive + "; do sleep .02; done"},
		"an earlier one":   {`"$OTHER/bin/podman" ps`, alive},
		"one that is used": {`echo 1a2b > "$OTHER/running"`, alive},
	}, func(_ *testing.T, f *testbed.Fixture, c [2]string) {
		doctor := onlyStandInEngines(f)
		f.Setenv("CORDON_BACKEND", "podman")
		f.Host(c[0])
		doctor().WantExit(0)
		f.Host(`test -s "$OTHER/run/libpod/tmp/pause.pid"; ` + c[1])
	}))
}

func TestDoctorListsReadableSecrets(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		doctor := onlyStandInEngines(f)
		const file = "$HOME/.tool/a [1]/b/auth.json"
		f.Write(file, testbed.Secret)
		r := doctor("--json").WantExit(0)
		found := testbed.Decode[struct {
			Readable []struct{ Path, Fix string } `json:"readable_secrets"`
		}](t, r.Stdout).Readable
		if len(found) != 1 || found[0].Path != f.Path(file) || !strings.Contains(doctor().Stdout, found[0].Fix) {
			t.Fatalf("got %+v\n%s", found, r)
		}
		read := ` -- sh -c 'cat ~/.tool/*/b/auth.json || echo hidden'`
		f.Bare("cordon run" + read).Want(testbed.Secret)
		f.Bare("cordon run " + found[0].Fix + read).Want("hidden")
	})
}
