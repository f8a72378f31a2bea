package toolrules

import (
	"math/rand/v2"
	"testing"
)

func TestAnIntersectionAllowsWhatBothListsDo(t *testing.T) {
	items := []string{"glob", "FindFiles", "read_file", "ShellTool", "ShellTool(git)", "run_shell_command(git status)", "ShellTool(ls)"}
	calls := [][2]string{{"glob"}, {"read_file"}, {"write_file"}, {"run_shell_command", "git status"}, {"run_shell_command", "git push"}, {"run_shell_command", "ls"}}
	subset := func(bits int) (list []string) {
		for i, item := range items {
			if bits>>i&1 == 1 {
				list = append(list, item)
			}
		}
		return list
	}
	allows := func(only []string, call [2]string) bool {
		lists, err := ParseLists(nil, only)
		if err != nil {
			t.Fatal(err)
		}
		why, _ := lists.Check(call[0], call[1])
		return why == ""
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		a, b := subset(random.IntN(1<<len(items))), subset(random.IntN(1<<len(items)))
		for _, call := range calls {
			if both := Intersect(a, b); allows(both, call) != (allows(a, call) && allows(b, call)) {
				t.Fatalf("%q and %q give %q, which is wrong about %q", a, b, both, call)
			}
		}
	}
}
