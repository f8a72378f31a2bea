//go:build linux

package main

// hide shows what --hide adds to a start in a large workspace, once any scan is cached.
func hide(r *rig) error {
	if err := r.fill("hidden", 50_000); err != nil {
		return err
	}
	if err := r.fill("rest", 250_000); err != nil {
		return err
	}
	rules := [][2]string{
		{"a folder of 50,000 files", r.workspace + "/hidden"},
		{"**/*.pem over 300,000 files", "**/*.pem"},
	}
	for _, rule := range rules {
		err := r.compare(comparison{
			label:    rule[0],
			subject:  []string{r.cordon, "run", "--hide", rule[1], "--", "true"},
			baseline: []string{r.cordon, "run", "--", "true"},
			rounds:   10,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
