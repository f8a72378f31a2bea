//go:build unix

package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

const (
	podOf = `"$(kubectl get pods --output=name --selector="cordon.sandbox=$NAME")"`
	// callNeighbour prints "reached" if the listener on the cluster's own network answers.
	callNeighbour = `nc -w 5 "${CORDON_TEST_KUBE_NEIGHBOUR%:*}" "${CORDON_TEST_KUBE_NEIGHBOUR#*:}" < /dev/null`
)

func onKube(t *testing.T, test func(*testing.T, box)) {
	testbed.On(t, []string{"kube"}, func(t *testing.T, target testbed.Target) { test(t, newBox(t, target)) })
}

func (b box) wantNoTrace() {
	b.t.Helper()
	b.Bare(`kubectl get pods --output=name --selector="cordon.sandbox=$NAME"; cordon ls --json; find ~/.local/state/cordon/leases -type f`).Want("[]")
}

func TestAPodIsRestrictedAndItsNetworkIsClosed(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Bare(`kubectl run unrestricted --image="$CORDON_IMAGE" --dry-run=server`).WantExit(1, "restricted")
		b.Setenv("PLAIN", "plain-value")
		script := "ip -o link | grep -c eth0; " + callNeighbour + ` || echo no TCP
			nslookup x "${CORDON_TEST_KUBE_NEIGHBOUR%:*}" 2>&1 | grep -c 'Permission denied'
			cat /proc/1/environ || echo no way in; ls /var/run/secrets || echo no token; echo up; read -r go`
		for _, tier := range []string{"--no-watch=false", "--no-watch"} {
			p := b.Start(b.Shell(script, tier, "--name", uniqueName(b.Fixture), "--memory", "128M", "--cpus", "0.5", "--timeout", "10m",
				"--runtime-class", "usual", "--env", "GIVEN="+testbed.Secret)...)
			p.Await("up\n")
			// What Cordon did not start has the network, so the cluster itself closes nothing.
			b.Bare("kubectl exec " + podOf + ` -c sandbox -- sh -c "` + strings.ReplaceAll(callNeighbour, `"`, "") + `"`).Want("reached")
			spec := b.Host("kubectl get " + podOf + " --output=json")
			for _, want := range []string{
				`"automountServiceAccountToken": false`, `"enableServiceLinks": false`, `"activeDeadlineSeconds": 4200`, `"memory": "256Mi"`, `"cpu": "500m"`,
				`"runtimeClassName": "usual"`,
			} {
				if !strings.Contains(spec, want) || strings.Contains(spec, testbed.Secret) || strings.Contains(spec, "plain-value") {
					t.Fatalf("want %s, and no variable, in\n%s", want, spec)
				}
			}
			p.Send("\n")
			p.Wait().Want("1\nno TCP\n1\nno way in\nno token\nup")
			b.wantNoTrace()
		}
	})
}

func TestAPodGetsCopiesOfWhatIsGranted(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Host(`mkdir fixed keys; echo notes > ~/notes; echo ` + testbed.Secret + ` > keys/a.pem; touch keys/plain; touch -d @1000000000 old
			cd ../other; mkdir r m; echo read > r/f; echo mounted > m/f; echo single > s; truncate -s 1G huge`)
		r := b.Run(`cat ../other/r/f ~/notes /data/f ../other/s; stat -c %Y old; ls keys; rm -r keys; grep -rs `+testbed.Secret+` ~ . || echo no secret
			touch fixed/made ../other/r/made || echo read-only`,
			flags("--read $OTHER/r --read $OTHER/s --read $HOME --read fixed --mount $OTHER/m:/data:ro --hide *.pem")...)
		r.Want("read\nnotes\nmounted\nsingle\n1000000000\nplain\nno secret\nread-only")
		b.Bare("ls keys fixed").Want("fixed:\n\nkeys:\na.pem")
		b.WantUnenforceable("256 MiB", "--read", "$OTHER/huge")
	})
}

func TestWhatAPodCannotApplyStaysStaged(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Host("echo old | tee both .envrc > key.pem")
		p := b.Start(b.Shell("echo pod | tee both .envrc key.pem > plain; echo up; read -r go", flags("--no-watch --name box --hide *.pem")...)...)
		p.Await("up")
		b.Write("both", "mine\n")
		p.Send("\n")
		p.Wait().WantExit(125, "both was changed in the workspace too", ".envrc is protected", "key.pem is hidden", "cordon diff|apply|discard box")
		b.Bare("cat both .envrc key.pem plain").Want("mine\nold\nold\npod")
		b.wantStaged("modified .envrc", "modified both")
		b.do("apply box --protected .envrc").WantExit(0)
		b.WantFile(".envrc", "pod\n")
	})
}

func TestAKeptPodFollowsTheWorkspace(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Host("mkdir gone; echo old | tee edited > gone/f")
		b.keep("echo kept > /tmp/note; echo pod > made")
		b.Host("echo new > edited; rm -r gone; echo host >> made")
		b.exec("cat edited made; ls; echo yes > .envrc", b.Answerer("echo once")).Want("new\npod\nhost\nedited\nmade")
		b.WantFile(".envrc", "yes\n")
		b.exec("echo again > .envrc || true").WantExit(0)
		b.WantFile(".envrc", "yes\n")
		b.Host("mkdir sealed; echo 1 > sealed/f; chmod 555 sealed")
		b.exec("cat sealed/f").Want("1")
		b.Host("echo 2 > sealed/f")
		b.exec("cat sealed/f; stat -c %a sealed").Want("2\n555")
		b.exec("(sleep 0.2; echo late > late) > /dev/null 2>&1 &").WantExit(0)
		eventually(t, "a look brings a late change back", func() bool { return b.do("diff box").Code == 0 && b.Exists("late") })
		b.do("allow box --write ../other").WantExit(125, "come back")
		b.do("stop box").WantExit(0)
		b.exec("cat /tmp/note").Want("kept")
	})
}

func TestAnAgentsHomeComesBackFromItsPod(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Write("$HOME/.config/cordon/kits/own.toml", "program = 'sh'\n[home]\nvariable = 'OWN_HOME'\nfolder = '.own'\nprotect = ['hooks']\n")
		b.Cordon("agent", "run", "--no-watch", "own", "-c", `cd "$OWN_HOME" && echo remembered | tee history > hooks`).WantExit(0, "hooks is hidden or protected")
		b.Cordon("agent", "run", "own", "-c", `cd "$OWN_HOME" && grep -r remembered .`).Want("./history:remembered")
	})
}

func TestAPodThatIsDeletedFailsItsRun(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		before := b.Snapshot(".")
		p := b.Start(b.Shell("touch half; echo up; sleep 600", "--name", uniqueName(b.Fixture))...)
		p.Await("up")
		b.Host("kubectl delete " + podOf)
		p.Wait().WantExit(125, "it was deleted")
		b.WantSame(".", before)
		b.wantNoTrace()
	})
}

func TestAPodEndsSoonAfterItsStream(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		p := b.Start(b.Shell("echo up; sleep 600", "--name", uniqueName(b.Fixture))...)
		p.Await("up")
		b.Finally("kubectl delete " + podOf)
		p.KillIfRunning()
		b.Host("kubectl wait --for=jsonpath={.status.phase}=Succeeded --timeout=50s " + podOf)
	})
}

func TestAPodThatCannotStartSaysWhy(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		name := []string{"--name", uniqueName(b.Fixture)}
		fails := func(more string, phrases ...string) {
			t.Helper()
			b.Run("touch ran", slices.Concat(name, flags(more))...).WantExit(125, phrases...)
		}
		fails("--engine-flag=--server=https://127.0.0.1:1", "refused", "start the cluster")
		fails("--namespace default", "forbidden", "deploy/kubernetes")
		fails("--namespace a/b", "a name in Kubernetes", "use letters")
		fails("--runtime-class absent", "RuntimeClass", "--runtime-class")
		fails("--image 127.0.0.1:1/absent", "cannot be pulled", "--image")
		fails("--image 127.0.0.1:1/pause:1", "an image that has sh")
		fails("--no-watch --allow-host 127.0.0.1:1", "cannot filter connections", "leave out --no-watch")
		b.Setenv("CORDON_KUBE_WAIT", "5s")
		fails("--cpus 10000", "no node took the pod within 5s", "Insufficient cpu")
		b.wantNoTrace()
		b.Setenv("KUBECONFIG", b.Path("$OTHER/absent"))
		fails("", "there is no cluster", "KUBECONFIG")
		if b.Exists("ran") {
			t.Error("a command ran")
		}
	})
}
