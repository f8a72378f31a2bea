// Package release holds today's code to what each release promised. A folder
// of testdata has the state that one release wrote, its Go API, its commands
// and its examples. The script freeze makes such a folder, which is then never
// edited: if a test here fails, mend the code or write a migration.
package release
