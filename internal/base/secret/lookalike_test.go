package secret

import (
	"strings"
	"testing"
)

func TestALookalikeExcusesOnlyItself(t *testing.T) {
	for variable := range strings.FieldsSeq(`BYPASSTOKEN COMPASSPASSWORD TOKENSTOREPASSWORD TOKENSECRETID BYPASSTOKENVALUE
		ASKPASSDBPASS TIKTOKEN kEy_A BWS_SESSION=a A=npm_a_b_c_d_e_f_g_h_i_j GIT_CONFIG_VALUE_0=a/Authorization:/b
		PW PW_DB_PW A=--secret-key-base=0123456789abcdef0123 A=Accept:a/b,Authorization:dummy`) {
		if name, value, _ := strings.Cut(variable, "="); !Variable(name, value) {
			t.Errorf("%s passes", variable)
		}
	}
}

func TestFlagsAndPathsPass(t *testing.T) {
	for _, variable := range []string{
		"CFLAGS=-O2 -DMAX_TOKEN_LEN=256", "PYTEST_ADDOPTS=--token-ttl=300", "PYTHONPATH=/srv/authorization:/srv/lib",
		"PATH=/bin:/a/x.authorization:bin", "PW_TEST_HTML_REPORT_OPEN=never", "PW_ROOT=/a", "MULTIPASS_VM=a",
	} {
		if name, value, _ := strings.Cut(variable, "="); Variable(name, value) {
			t.Errorf("%s is dropped", variable)
		}
	}
}
