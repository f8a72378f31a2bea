// Package writecheck holds the checks on a change that need a look at the disk
// besides the policy: repositories that come or go, edits of a git config, and
// folders that enter or leave a package folder. Whoever changes files for a
// sandbox makes them, under a lock that keeps its other changes out.
package writecheck
