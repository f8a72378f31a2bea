// Package writecheck decides whether a sandbox may make a change to a file: by
// the policy, and by what takes a look at the disk, such as repositories that
// come or go, edits of a git config, and folders that enter or leave a package
// folder. The deputy and a machine's file server both ask it, under a lock that
// keeps the sandbox's other changes out.
package writecheck
