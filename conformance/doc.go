// Package conformance holds the black-box tests that every backend must pass.
//
// Each test runs the real binary on every target of internal/testbed, as a
// subtest named BACKEND-USER. To run one target:
//
//	go test ./conformance -run '/landlock-user'
//
// Under an engine, such as Docker, only the testbed.Everywhere tests run, and
// all of them with CORDON_TEST_DEPTH=full. CORDON_TEST_BACKENDS=docker,runsc
// narrows the table. CORDON_TEST_BINARY names a binary to test in place of a
// new build.
package conformance
